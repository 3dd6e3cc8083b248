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
        "row": pa.int64(),
        "sha256": pa.binary(),
        "reason": pa.string(),  # why the image was skipped, else null
    }
)
Channels = Mapping[str, np.ndarray]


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
            table = table.append_column(f"channel:{name}", column)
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
        for name in table.column_names[len(ROW_SCHEMA) :]:
            column = table[name].filter(table["reason"].is_null()).combine_chunks()
            shape = len(column), column.type.byte_width // 2
            channels[name.removeprefix("channel:")] = np.ndarray(
                shape, np.float16, column.buffers()[1], column.offset * column.type.byte_width
            )
        return cls(table.select(ROW_SCHEMA.names), channels)
