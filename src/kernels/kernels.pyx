"""Everything that depends on the instruction set. The build compiles this module once for each."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, NAN, fabs, fma, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from simd cimport *
from kmeans_fast._core.structs cimport *

include "loader.pxi"
include "exact.pxi"
include "metrics.pxi"
include "sparse.pxi"
include "survey.pxi"
include "margin.pxi"
include "norms.pxi"
include "pack.pxi"
include "tile.pxi"
include "sparse_tile.pxi"
include "direct.pxi"
include "shortlist.pxi"
include "drift.pxi"
include "slack.pxi"
include "boxes.pxi"
include "limbs.pxi"
include "gains.pxi"
include "swaps.pxi"
include "strip.pxi"
include "rivals.pxi"

cdef Kernels kernels
kernels.lanes = LANES
kernels.max_direct_centers = DIRECT_CENTERS
kernels.word_cost[:] = [INT8_COST, INT16_COST, 3]
kernels.read_row = read_row
kernels.survey = survey
kernels.survey_entries = survey_entries
kernels.unit_scale = unit_scale
kernels.sum_center_squares = sum_center_squares
kernels.screen_slop = screen_slop
kernels.read_column = read_column
kernels.bound_swaps = bound_swaps
kernels.distance = distance
kernels.distances_to = distances_to
kernels.own_distances = own_distances
kernels.all_distances = all_distances
kernels.strip_distances = strip_distances
kernels.add_up_runs = add_up_runs
kernels.decide = decide
kernels.pack_rows = pack_rows
kernels.pack_centers = pack_centers
kernels.score = score
kernels.score_directly = score_directly
kernels.shortlist = shortlist
kernels.shortlist_many = shortlist_many
kernels.centers_within = centers_within
kernels.rows_contested = rows_contested
kernels.distance_at_most = distance_at_most
kernels.next_rival = next_rival
kernels.differing = differing
kernels.spend_slack = spend_slack
kernels.measure_slack = measure_slack
kernels.store_slack = store_slack
kernels.curve_keys = curve_keys
kernels.bound_block = bound_block
kernels.filter_boxes = filter_boxes
kernels.boxes_within = boxes_within
kernels.move_rows = move_rows
kernels.add_offset = add_offset
kernels.merge_sum = merge_sum
kernels.divide_sum = divide_sum
kernels.bound_gains = bound_gains

table = PyCapsule_New(&kernels, b"kmeans_fast.kernels", NULL)
