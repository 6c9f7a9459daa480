"""The tables. A change here needs a migration in `migrations/versions`.

An audit's `result` is the record. Measures and findings repeat parts of it for people's queries.
"""

from datetime import datetime

from sqlmodel import Field, MetaData, SQLModel


class Table(SQLModel):
    # Our own metadata, as a user's program may have SQLModel tables of the same names.
    metadata = MetaData()


class AuditRow(Table, table=True):
    __tablename__ = "audits"

    number: int | None = Field(default=None, primary_key=True)
    id: str = Field(unique=True)
    name: str = Field(index=True)
    status: str
    revision: int
    since: datetime | None
    until: datetime | None
    recorded_at: datetime
    model_sha256: str | None
    rows_sampled: int
    result: str


class MeasureRow(Table, table=True):
    __tablename__ = "measures"

    audit_id: str = Field(foreign_key="audits.id", primary_key=True)
    position: int = Field(primary_key=True)
    step: str
    name: str
    subject: str
    qualifier: str | None
    value: float | None
    lower: float | None
    upper: float | None
    threshold: float | None
    verdict: str | None


class FindingRow(Table, table=True):
    __tablename__ = "findings"

    audit_id: str = Field(foreign_key="audits.id", primary_key=True)
    id: str = Field(primary_key=True)
    kind: str
    subject: str
    qualifier: str | None
    severity: str
    estimate: float | None
    summary: str
    advice: str


class BlobRow(Table, table=True):
    """Evidence that holds traffic. Deleting one leaves every record whole."""

    __tablename__ = "blobs"

    sha256: str = Field(primary_key=True)
    content: str


class DeliveryRow(Table, table=True):
    """The outbox: a view that must be told of an audit, until it has been."""

    __tablename__ = "deliveries"

    audit_id: str = Field(foreign_key="audits.id", primary_key=True)
    target: str = Field(primary_key=True)
    delivered_at: datetime | None = None
