! coupler.c in Fortran, whose calls go through its own MPI's bindings.
function couple(cells) bind(c) result(total)
  use iso_c_binding
  use mpi
  implicit none
  integer(c_int), value :: cells
  integer(c_int) :: total
  integer :: ierr
  call MPI_Allreduce(cells, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierr)
end function
