"""What other releases of R packages change: the same samples, fitted in two environments."""

from samefold.audit.auditing import audit
from samefold.audit.findings import Audit

__all__ = ["Audit", "audit"]
