"""The first schema."""

import sqlalchemy as sa
from alembic import op
from sqlmodel import UTCDateTime

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "audits",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.String, nullable=False, unique=True),
        sa.Column("name", sa.String, nullable=False, index=True),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("since", UTCDateTime),
        sa.Column("until", UTCDateTime),
        sa.Column("recorded_at", UTCDateTime, nullable=False),
        sa.Column("model_sha256", sa.String),
        sa.Column("model_version", sa.String),
        sa.Column("rows_sampled", sa.Integer, nullable=False),
        sa.Column("result", sa.String, nullable=False),
    )
    op.create_table(
        "measures",
        sa.Column("audit_id", sa.String, sa.ForeignKey("audits.id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("step", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("qualifier", sa.String),
        sa.Column("value", sa.Float),
        sa.Column("lower", sa.Float),
        sa.Column("upper", sa.Float),
        sa.Column("threshold", sa.Float),
        sa.Column("verdict", sa.String),
    )
    op.create_table(
        "findings",
        sa.Column("audit_id", sa.String, sa.ForeignKey("audits.id"), primary_key=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("qualifier", sa.String),
        sa.Column("severity", sa.String, nullable=False),
        sa.Column("estimate", sa.Float),
        sa.Column("summary", sa.String, nullable=False),
        sa.Column("advice", sa.String, nullable=False),
    )
    op.create_table(
        "blobs",
        sa.Column("sha256", sa.String, primary_key=True),
        sa.Column("content", sa.String, nullable=False),
    )
    op.create_table(
        "standings",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False, index=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("severity", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("since", UTCDateTime, nullable=False),
        sa.Column("standing", sa.String, nullable=False),
    )
    op.create_table(
        "finding_events",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("name", sa.String, nullable=False, index=True),
        sa.Column("finding_id", sa.String, nullable=False),
        sa.Column("at", UTCDateTime, nullable=False),
        sa.Column("event", sa.String, nullable=False),
        sa.Column("severity", sa.String, nullable=False),
        sa.Column("audit", sa.String),
        sa.Column("by", sa.String),
        sa.Column("why", sa.String),
        sa.Column("until", UTCDateTime),
    )
    op.create_table(
        "erasures",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("name", sa.String, nullable=False, index=True),
        sa.Column("at", UTCDateTime, nullable=False),
        sa.Column("by", sa.String, nullable=False),
        sa.Column("why", sa.String),
        sa.Column("until", UTCDateTime),
        sa.Column("blobs", sa.Integer, nullable=False),
    )
    op.create_table(
        "links",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("item", sa.String, nullable=False),
        sa.Column("content", sa.String, nullable=False),
        sa.Column("hash", sa.String, nullable=False),
    )
    op.create_table(
        "alerts",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.String, nullable=False, unique=True),
        sa.Column("name", sa.String, nullable=False, index=True),
        sa.Column("event", sa.String, nullable=False),
        sa.Column("severity", sa.String, nullable=False),
        sa.Column("raised_at", UTCDateTime, nullable=False),
        sa.Column("finding_id", sa.String),
        sa.Column("alert", sa.String, nullable=False),
    )
    op.create_table(
        "deliveries",
        sa.Column("item", sa.String, primary_key=True),
        sa.Column("target", sa.String, primary_key=True),
        sa.Column("delivered_at", UTCDateTime),
    )
    op.create_table(
        "troubles",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("kind", sa.String, primary_key=True),
        sa.Column("step", sa.String, primary_key=True),
        sa.Column("since", UTCDateTime, nullable=False),
        sa.Column("is_announced", sa.Boolean, nullable=False),
    )
    op.create_table(
        "windows",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("until", UTCDateTime, primary_key=True),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("errors", sa.Integer, nullable=False),
        sa.Column("has_failed", sa.Boolean, nullable=False),
        sa.Column("is_done", sa.Boolean, nullable=False),
    )
