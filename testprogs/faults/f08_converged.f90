! One rank thinks that it has converged and leaves the loop early, through mpi_f08.
!
! Expect: deadlock collective-mismatch 1
subroutine step(rank, healthy)
  use mpi_f08
  implicit none
  integer, intent(in) :: rank
  logical, intent(in) :: healthy
  integer :: iteration, total

  do iteration = 1, 5
    if (iteration == 4 .and. rank == 1 .and. .not. healthy) exit
    call MPI_Allreduce(iteration, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    if (total /= 4 * iteration) error stop 'wrong result'
  end do
  call MPI_Barrier(MPI_COMM_WORLD) ! HERE
end subroutine step

include 'corpus.inc'
