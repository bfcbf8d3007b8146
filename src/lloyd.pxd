from kmeans_fast._core.prepare cimport Prepared
from kmeans_fast._core.rules cimport Rules
from kmeans_fast._core.search cimport Search
from kmeans_fast._core.skip cimport Skipping
from kmeans_fast._core.stepper cimport Stepper
from kmeans_fast._core.structs cimport Rows
from kmeans_fast._core.sums cimport Members
from kmeans_fast._core.transport cimport Transport


ctypedef struct Lloyd:
    Stepper base  # lanes of its labels past the last row repeat that row's
    Search search
    Skipping skipping
    Members members
    float* drifts
    Rows given
    Transport transport  # if the sizes are bounded
    Rules rules  # unless the centers are the means

cdef void open_lloyd(Lloyd* lloyd, Prepared* data) noexcept nogil
