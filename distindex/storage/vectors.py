"""The vectors of a unit of images, and their form as a Parquet work file."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROW_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "location": pa.string(),
        "row": pa.int64(),  # in a Parquet or .npy file, or the offset in a tar
        "sha256": pa.binary(),
        "stamp": pa.int64(),  # changes when the file does
        "kept": pa.string(),  # the kept columns, as a JSON object
        "reason": pa.string(),  # why the image was skipped, else null
    }
)
CHANNEL = "channel:"
Channels = Mapping[str, np.ndarray]


def as_rows(table: pa.Table, names: Sequence[str] = ROW_SCHEMA.names) -> pa.Table:
    """These columns of ROW_SCHEMA, null where the table lacks them."""
    schema = pa.schema(map(ROW_SCHEMA.field, names))
    columns = [
        table[field.name] if field.name in table.column_names else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def unit_rows(values: np.ndarray) -> np.ndarray:
    """As float16. Zero rows stay zero."""
    values = np.asarray(values, np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    return (values / np.where(lengths, lengths, 1)[:, None]).astype(np.float16)


@dataclass(frozen=True)
class Vectors:
    rows: pa.Table  # ROW_SCHEMA: every input, readable or not
    channels: Channels  # float16 [readable rows, dims]; empty if there are none

    @property
    def readable(self) -> np.ndarray:
        return self.rows["reason"].is_null().to_numpy()

    @classmethod
    def join(cls, parts: Sequence["Vectors"]) -> "Vectors":
        filled = [part.channels for part in parts if part.channels]
        channels = {
            name: np.concatenate([one[name] for one in filled])
            for name in (filled[0] if filled else ())
        }
        return cls(pa.concat_tables([part.rows for part in parts]), channels)

    def take(self, positions: np.ndarray) -> "Vectors":
        readable = self.readable
        vector_rows = (readable.cumsum() - 1)[positions[readable[positions]]]
        return Vectors(
            self.rows.take(positions),
            {name: values[vector_rows] for name, values in self.channels.items()},
        )

    def to_parquet(self) -> memoryview:
        """A channel is a column of fixed-size binary, many times faster to write than lists."""
        table, readable = self.rows, self.readable
        for name, values in self.channels.items():
            spread = np.zeros((len(table), values.shape[1]), np.float16)
            spread[readable] = values
            column = pa.Array.from_buffers(
                pa.binary(spread[0].nbytes), len(table), [None, pa.py_buffer(spread)]
            )
            table = table.append_column(CHANNEL + name, column)
        buffer = io.BytesIO()
        pq.write_table(
            table,
            buffer,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        )
        return buffer.getbuffer()

    @classmethod
    def from_parquet(cls, data: bytes | memoryview) -> "Vectors":
        table = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read(
            use_threads=False
        )
        channels = {}
        for name in (name for name in table.column_names if name.startswith(CHANNEL)):
            column = table[name].filter(table["reason"].is_null()).combine_chunks()
            shape = len(column), column.type.byte_width // 2
            channels[name.removeprefix(CHANNEL)] = np.ndarray(
                shape, np.float16, column.buffers()[1], column.offset * column.type.byte_width
            )
        return cls(as_rows(table), channels)
