"""The loops of kmeans_fast.hierarchy. Callers pass checked arrays of the right shape and type.

A cluster is named by a *slot*: one of the leaves in it. Every method gives its merges as pairs of
slots with their heights, and `as_linkage` turns those into SciPy's matrix.
"""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memmove, memset

from kmeans_fast cimport KMF_UNDERFLOW, kmf_default_options
from kmeans_fast._core cimport fit
from kmeans_fast._core.binding cimport close_and_check, open_job, rows_of
from kmeans_fast._core.codebook cimport note_errors, pack_codebook, repack_centers
from kmeans_fast._core.frame cimport choose_frame
from kmeans_fast._core.heap cimport outranks, sift_down
from kmeans_fast._core.job cimport (
    Job, allocate, allocate_filled, choose_threads, close_job, fail, new_job, poll, run,
)
from kmeans_fast._core.plan cimport Effort, Plan, block_cycles, plan_query
from kmeans_fast._core.search cimport move_effort, refine_screen
from kmeans_fast._core.seeding cimport seed_of_start
from kmeans_fast._core.structs cimport (
    BLOCK, EXACT, F64, PADDING, Block, Codebook, Kernels, Lookahead, Rivalry, Rows, Scores, Weights,
    block_mask, block_size, ceil_div, dense_rows, is_plain, length_of, lowest_bit, prefetch,
    round_up, row_at, row_bytes,
)
from kmeans_fast._core.table cimport Table, open_table, packed_block

include "trees.pxi"
include "neighbors.pxi"
include "spanning.pxi"
include "rounds.pxi"
include "ward.pxi"
include "stored.pxi"
include "halving.pxi"
include "features.pxi"
include "scattered.pxi"
