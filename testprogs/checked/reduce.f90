! The members of the reduction give different operators, which --check must report.
program reduce
  use mpi
  implicit none
  integer :: rank, mine, most, op, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  mine = 1
  op = merge(MPI_MIN, MPI_MAX, rank == 1)
  call MPI_Allreduce(mine, most, 1, MPI_INTEGER, op, MPI_COMM_WORLD, error) ! FAULT
  call MPI_Finalize(error)
end program
