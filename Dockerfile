# Any image with Python 3.11 or later and its venv module will do.
ARG BASE_IMAGE=docker.io/library/python:3.13-slim

FROM ${BASE_IMAGE} AS dependencies
# For a build without a package index, mount a folder of wheels and name it here.
ARG PIP_FIND_LINKS=""
ARG PIP_NO_INDEX=0
COPY requirements/runtime.txt /src/
RUN python3 -m venv /opt/rayvitals \
 && /opt/rayvitals/bin/pip install --quiet --no-cache-dir --requirement /src/runtime.txt

FROM dependencies AS application
ARG PIP_FIND_LINKS=""
ARG PIP_NO_INDEX=0
COPY pyproject.toml README.md LICENSE /src/
COPY operator /src/operator
COPY probes /src/probes
RUN /opt/rayvitals/bin/pip install --quiet --no-cache-dir --no-deps --no-warn-script-location --prefix /out /src

FROM ${BASE_IMAGE}
# Two layers, so that a new release is a small pull.
COPY --from=dependencies /opt/rayvitals /opt/rayvitals
COPY --from=application /out /opt/rayvitals
USER 65532:65532
ENTRYPOINT ["/opt/rayvitals/bin/rayvitals"]
