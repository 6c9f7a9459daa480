"""Small networks that are fitted to a model's predictions. Importing any takes seconds."""

from xdl_attention.extra import require

require("entmax", "Training with xdl_attention")
