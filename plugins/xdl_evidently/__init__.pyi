from .preset import AuditPreset as AuditPreset
from .publisher import publish as publish
