from libc.stdint cimport int32_t, int64_t, uint32_t

from kmeans_fast._core.prepare cimport Prepared
from kmeans_fast._core.search cimport Search
from kmeans_fast._core.stepper cimport Stepper
from kmeans_fast._core.structs cimport BLOCK, Verdict
from kmeans_fast._core.sums cimport Members


# One cluster between two packings of its center. Lengths are in the frame.
ctypedef struct Tracker:
    int64_t size  # members that have weight
    double mass   # their weight, times the grid's weight_scale
    double allowance
    double drift  # at least how far the mean has moved; past the allowance, the center is loose
    double reach  # a typical distance of the rows that move, which only sizes the allowance
    bint is_stale  # its members have changed since its mean was computed
    bint is_due    # to be packed again after this block

ctypedef struct MacQueen:
    Stepper base  # its sums' means are the current centers
    Search search
    Members members
    Tracker* trackers
    const int64_t* founders  # of the next start: the row that each center is, or NULL
    float rounding  # at least the distance from a mean to its float64 center
    int64_t n_moved
    int32_t* loose
    int32_t n_loose
    uint32_t contested  # the rows of the current block that a loose center may win or lose
    int64_t* due
    int64_t n_due
    const Verdict* verdict  # of the current block
    # The moves in one block that have yet to reach the sums.
    int64_t unsummed_first
    uint32_t unsummed
    int32_t sources[BLOCK]

cdef void open_macqueen(MacQueen* m, Prepared* data) noexcept nogil
