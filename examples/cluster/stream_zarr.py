"""Streams a Zarr store that is larger than the workers' memory through an expression, into another store.

Needs `pip install "dask[array,distributed]" zarr tqdm`, and 5 GB of free disk in the temporary folder.
"""

import tempfile
from pathlib import Path

import dask.array as da
import zarr
from distributed import Client, as_completed, futures_of
from tqdm import tqdm

import lazyt as lt

SHAPE, ROWS_PER_CHUNK = (1 << 17, 1 << 12), 1 << 9  # 2 GiB of float32, in chunks of 8 MiB


def store(client, array, path, title):
    """Each chunk is computed, written and dropped."""
    target = zarr.create_array(
        path, shape=array.shape, dtype=array.dtype, chunks=array.chunksize, compressors=None
    )

    def write(chunk, block_id=None):
        target.blocks[block_id] = chunk
        return chunk[:1, :1].copy()

    writes = futures_of(client.persist(array.map_blocks(write, chunks=(1, 1), meta=array._meta)))
    for done in tqdm(as_completed(writes, loop=client.loop), title, len(writes), unit="chunk"):
        done.result()


def write_readings(client, path, shape, rows):
    noise = da.random.default_rng(0).random(shape, "float32", chunks=(rows, -1))
    store(client, 260 + 50 * noise, path, "making readings")


def anomaly(kelvin):
    """How far the vapour pressure at each temperature is from its column's mean, as a share of that."""
    celsius = kelvin - 273.15
    pressure = 6.112 * lt.exp(17.62 * celsius / (243.12 + celsius))
    return pressure / pressure.mean(axis=0) - 1


def convert(client, source, target):
    readings = lt.asarray(da.from_zarr(str(source)), device=lt.cluster(client))
    # The mean is one pass over the store, which runs in `to_dask`. Writing is a second.
    store(client, anomaly(readings).to_dask(), target, "converting")


def main():
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "500MiB"}
    with (
        tempfile.TemporaryDirectory() as folder,
        Client(host="127.0.0.1", dashboard_address=None, **workers) as client,
    ):
        source, target = Path(folder, "readings.zarr"), Path(folder, "anomaly.zarr")
        write_readings(client, source, SHAPE, ROWS_PER_CHUNK)
        convert(client, source, target)
        result = zarr.open_array(target)
        print(f"{result.nbytes / 2**30:.0f} GiB through 1 GiB of memory; it starts {result[0, :3]}")


if __name__ == "__main__":
    main()
