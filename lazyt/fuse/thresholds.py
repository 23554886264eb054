"""The bounds on one kernel, and the thresholds that decide what pays."""

MAX_ARRAYS = 32  # distinct arrays that a kernel reads and writes
MAX_OPERANDS = 128  # the same, counting each view of an array
MAX_COST = 1024  # in the op table's units; compile time grows with it
MAX_REDUCTIONS = 16

# A graph that repeats is cut after each round, and a few rounds are then merged into each kernel.
FEW_ROUNDS = 8
WORTH_A_PERIOD = 384  # in the op table's units, of all the rounds together
ROUNDS_COST = 112  # of those in one kernel
WORTH_LONG_KERNELS = 1 << 16  # elements; from here on, rounds are merged until the kernel is full

# Loops are not merged if that keeps more temporaries alive than twice as many bytes as before, plus these.
SPARE_BYTES = 16 << 20

SHORT_REDUCTION = 8  # anything shorter is unrolled into pointwise work
TABLE_REDUCTION = 32  # up to here too, if the alternative is to store a table larger than the inputs
SHORT_AXIS = 16  # too few elements to fill the lanes
WORTH_SPECIALISING = 1 << 14  # elements; from here on, a short axis or stride gets a kernel of its own

# Storing a value pays when the recomputation saved exceeds both of these together.
STORE_COST = 24  # per element stored
CUT_COST = 15  # per element of the kernel that reads it
SURELY_COSTLY = 160  # a value for which the cost need not be exact

LONG_ROW = 1 << 16  # few rows longer than this are split among threads
FEW_ROWS = 16
LONG_COLUMN = 1 << 12
FEW_COLUMNS = 1 << 12
WORTH_SPLITTING = 1 << 19  # elements; below this, one kernel of several passes beats sharing the rows
MOST_ON_ONE_THREAD = 64  # in the op table's units; costlier work stays out of a scan of few long rows
ROW_LIMIT = 1 << 13  # a row up to this long keeps costly values between passes
MAX_STAGED = 6
FEW_STAGED = 3  # with more, a map's short axes are written out if they can be
WORTH_UNROLLING = 1 << 16  # elements times instructions
MOST_UNROLLED = 52  # loads and stores in a map whose short axes are written out; enough for 4 x 4 matrices
