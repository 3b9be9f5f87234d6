! Both ranks wait for ever in a module procedure.
module halo
  use mpi
  implicit none
contains
  subroutine exchange(peer)
    integer, intent(in) :: peer
    integer :: cell, ierr
    call MPI_Recv(cell, 1, MPI_INTEGER, peer, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr) ! hangs
  end subroutine
end module

program solver
  use halo
  implicit none
  integer :: rank, ierr
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  print *, 'ready', rank
  flush(6)
  call exchange(1 - rank)
  call MPI_Finalize(ierr)
end program
