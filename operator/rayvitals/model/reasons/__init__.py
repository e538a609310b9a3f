"""Every reason, declared once. docs/reasons.md is generated from here. Add reasons; never rename one."""

from rayvitals.model.reasons.catalogue import *
from rayvitals.model.reasons.code import *
from rayvitals.model.reasons.data import *
from rayvitals.model.reasons.dns import *
from rayvitals.model.reasons.general import *
from rayvitals.model.reasons.images import *
from rayvitals.model.reasons.packages import *
from rayvitals.model.reasons.peers import *
from rayvitals.model.reasons.processes import *
from rayvitals.model.reasons.scratch import *
from rayvitals.model.reasons.spec import *
