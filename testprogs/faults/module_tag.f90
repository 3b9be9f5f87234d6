! The tags of a send and a receive differ, through the mpi module.
!
! Expect: deadlock tag-mismatch 0,2
subroutine step(rank, healthy)
  use mpi
  implicit none
  integer, intent(in) :: rank
  logical, intent(in) :: healthy
  double precision :: flux(8)
  integer :: ierr

  flux = rank
  if (rank == 0) call MPI_Send(flux, 8, MPI_DOUBLE_PRECISION, 2, merge(11, 12, healthy), MPI_COMM_WORLD, ierr)
  if (rank == 2) then
    call MPI_Recv(flux, 8, MPI_DOUBLE_PRECISION, 0, 11, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr) ! HERE
    if (nint(flux(8)) /= 0) error stop 'wrong result'
  end if
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
end subroutine step

include 'corpus.inc'
