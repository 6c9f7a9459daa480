"""The sections of an audit's page. The compliance report has most of them as appendices."""
