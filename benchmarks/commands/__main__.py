"""python -m benchmarks.commands [--only PART ...] [--folder KEPT]"""

from benchmarks.commands import growth, races
from benchmarks.printing import print_parts_in_folder

if __name__ == "__main__":
    print_parts_in_folder(
        {
            "first": races.first_audit,
            "later": races.later_nights,
            "questions": races.questions,
            "publish": races.publishing,
            "demo": races.demo,
            "classes": growth.classes,
            "columns": growth.columns,
            "rows": growth.rows,
            "audits": growth.audits,
        }
    )
