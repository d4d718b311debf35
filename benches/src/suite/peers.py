"""Runs the steps of one operation on a peer, and prints their times.

Both peers keep each line as text under its id, which is cut out by position. So neither parses, validates,
canonicalizes or hashes a record, and neither is behind a server.
"""

import json
import os
import sys
import time

ID_START = len('{"id":"')


class Doltlite:
    def __init__(self, folder):
        import doltlite  # noqa: F401 (it must be loaded before sqlite3, whose library it replaces)
        import sqlite3

        self.db = sqlite3.connect(f"{folder}/records.db")
        self.db.execute("PRAGMA cache_size = -2000000")

    def write(self, statement, rows):
        self.db.executemany(statement, rows)
        self.db.commit()
        self.db.execute("SELECT dolt_commit('-A', '--allow-empty', '-m', 'bench')").fetchall()

    def rows(self, step):
        with open(step["file"], "rb", buffering=1 << 20) as lines:
            for line in lines:
                yield line[ID_START : line.index(b'"', ID_START)].decode(), line

    def read(self, count, statement, *values):
        found = self.db.execute(statement, values).fetchall()
        assert len(found) == count, f"{statement} gave {len(found)} rows"

    def push(self, step):
        self.db.execute("CREATE TABLE records (id TEXT PRIMARY KEY, line BLOB) WITHOUT ROWID")
        self.append(step)

    def append(self, step):
        self.write("INSERT INTO records VALUES (?, ?)", self.rows(step))

    def update(self, step):
        self.write("INSERT OR REPLACE INTO records VALUES (?, ?)", self.rows(step))

    def delete(self, step):
        self.write("DELETE FROM records WHERE id = ?", (row[:1] for row in self.rows(step)))

    def get(self, step):
        self.read(1, "SELECT line FROM records WHERE id = ?", step["id"])

    def page(self, step):
        self.read(100, "SELECT line FROM records ORDER BY id LIMIT 100 OFFSET ?", step["offset"])

    def diff(self, step):
        self.read(1, "SELECT * FROM dolt_diff_records(?, ?)", f"HEAD~{step['turn'] + 1}", f"HEAD~{step['turn']}")

    def history(self, step):
        assert self.db.execute("SELECT * FROM dolt_history_records WHERE id = ?", [step["id"]]).fetchall()

    def fork(self, step):
        self.read(1, "SELECT dolt_branch(?)", f"fork{step['turn']}")

    def export(self, step):
        with open(os.devnull, "wb") as out:
            out.writelines(line for (line,) in self.db.execute("SELECT line FROM records"))


class Deltalake:
    def __init__(self, folder):
        import deltalake
        import pyarrow
        import pyarrow.compute
        import pyarrow.csv

        self.delta, self.arrow, self.folder = deltalake, pyarrow, folder
        self.table = deltalake.DeltaTable(folder) if os.listdir(folder) else None

    def rows(self, step):
        """Arrow's CSV reader, with a delimiter that never occurs, splits lines without a Python loop."""
        arrow, csv, compute = self.arrow, self.arrow.csv, self.arrow.compute
        schema = arrow.schema({"id": arrow.string(), "line": arrow.string()})
        batches = csv.open_csv(
            step["file"],
            csv.ReadOptions(column_names=["line"], block_size=16 << 20),
            csv.ParseOptions(delimiter="\x01", quote_char=False),
            csv.ConvertOptions(column_types={"line": arrow.string()}, check_utf8=False),
        )

        def keyed(lines):
            ids = compute.list_element(compute.split_pattern(lines, '"', max_splits=4), 3)
            return arrow.record_batch([ids, lines], schema=schema)

        return arrow.RecordBatchReader.from_batches(schema, (keyed(batch["line"]) for batch in batches))

    def merge(self, step):
        return self.table.merge(self.rows(step).read_all(), "old.id = new.id", source_alias="new", target_alias="old")

    def query(self, statement):
        return self.delta.QueryBuilder().register("records", self.table).execute(statement)

    def push(self, step):
        self.delta.write_deltalake(self.folder, self.rows(step))

    def append(self, step):
        self.delta.write_deltalake(self.table, self.rows(step), mode="append")

    def update(self, step):
        self.merge(step).when_matched_update_all().when_not_matched_insert_all().execute()

    def delete(self, step):
        assert self.merge(step).when_matched_delete().execute()["num_target_rows_deleted"] == step["changes"]

    def get(self, step):
        quoted = step["id"].replace("'", "''")
        assert self.query(f"SELECT line FROM records WHERE id = '{quoted}'").read_all().num_rows == 1

    def export(self, step):
        assert sum(batch.num_rows for batch in self.query("SELECT line FROM records"))


def main(name, operation, folder, listed):
    peer = {"doltlite": Doltlite, "deltalake": Deltalake}[name](folder)
    call = getattr(peer, {"sorted": "push", "commit": "update", "daily": "update"}.get(operation, operation))
    with open(listed, encoding="utf-8") as file:
        steps = json.load(file)
    seconds, cpu_before = [], time.process_time()
    for step in steps:
        started = time.perf_counter()
        call(step)
        seconds.append(time.perf_counter() - started)
    print(json.dumps({"seconds": seconds, "cpu": time.process_time() - cpu_before}))


main(*sys.argv[1:])
