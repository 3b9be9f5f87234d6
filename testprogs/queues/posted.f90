! Uses each of the three Fortran bindings, then blocks in a send.
subroutine with_mpi_f08(peer, value)
  use mpi_f08
  integer :: peer, value
  type(MPI_Request) :: request
  call MPI_Bcast(value, 1, MPI_INTEGER, 1, MPI_COMM_WORLD) ! broadcast
  call MPI_Irecv(value, 1, MPI_INTEGER, peer, 1, MPI_COMM_WORLD, request) ! tag 1.
end subroutine

subroutine with_mpif_h(peer, value)
  include 'mpif.h'
  integer :: peer, value, request, error
  call MPI_Recv_init(value, 1, MPI_INTEGER, peer, 4, MPI_COMM_WORLD, request, error)
  call MPI_Start(request, error) ! tag 4.
end subroutine

program posted
  use mpi
  integer :: me, request, error
  integer, save :: values(4)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, error)
  call with_mpi_f08(1 - me, values(1))
  call with_mpif_h(1 - me, values(4))
  call MPI_Irecv(values(2), 1, MPI_INTEGER, 1 - me, 2, MPI_COMM_WORLD, request, error) ! tag 2.
  print '(a)', 'ready'
  flush(6)
  call MPI_Ssend(values(3), 1, MPI_INTEGER, 1 - me, 3, MPI_COMM_WORLD, error) ! tag 3.
  call MPI_Finalize(error)
end program
