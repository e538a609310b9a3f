import pytest

from rayvitals.cli.main import main


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "required: COMMAND"),
        (["controller", "--tls-port=70000"], "'70000' is not a port"),
        (["controller", "--resync-interval=nan"], "not a positive number of seconds"),
        (["controller", "--default=view=all"], 'rayvitals.io/view: "all" is not one of auto, live, image'),
        (["webhook", "--controller-address=nowhere"], "'nowhere' is not HOST:PORT"),
    ],
)
def test_bad_usage_is_named_with_exit_code_2(arguments, complaint, capsys):
    with pytest.raises(SystemExit) as exit_:
        main(arguments)
    assert exit_.value.code == 2
    assert complaint in capsys.readouterr().err
