# Rank 1 skips a reduction. R's scripts have no lines in a report.
library(Rmpi)
cat("ready\n")
if (mpi.comm.rank(0) != 1) mpi.allreduce(0.5, type = 2, op = "sum", comm = 0)
invisible(mpi.barrier(0))
mpi.quit()
