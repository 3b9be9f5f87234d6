! A ring of synchronous sends, through mpif.h.
!
! Expect: deadlock cycle 0-3
subroutine step(rank, healthy)
  implicit none
  include 'mpif.h'
  integer, intent(in) :: rank
  logical, intent(in) :: healthy
  integer :: got, request, ierr

  request = MPI_REQUEST_NULL
  if (healthy) call MPI_Irecv(got, 1, MPI_INTEGER, mod(rank + 3, 4), 1, MPI_COMM_WORLD, request, ierr)
  call MPI_Ssend(rank, 1, MPI_INTEGER, mod(rank + 1, 4), 1, MPI_COMM_WORLD, ierr) ! HERE
  call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
  if (got /= mod(rank + 3, 4)) error stop 'wrong result'
end subroutine step

include 'corpus.inc'
