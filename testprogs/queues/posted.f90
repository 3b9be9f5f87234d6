! Posts a receive through each of two Fortran bindings, then blocks in a send.
subroutine with_mpi_f08(peer, value)
  use mpi_f08
  integer :: peer, value
  type(MPI_Request) :: request
  call MPI_Irecv(value, 1, MPI_INTEGER, peer, 1, MPI_COMM_WORLD, request) ! tag 1
end subroutine

program posted
  use mpi
  integer :: me, request, error
  integer, save :: values(3)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, error)
  call with_mpi_f08(1 - me, values(1))
  call MPI_Irecv(values(2), 1, MPI_INTEGER, 1 - me, 2, MPI_COMM_WORLD, request, error) ! tag 2
  print '(a)', 'ready'
  flush(6)
  call MPI_Ssend(values(3), 1, MPI_INTEGER, 1 - me, 3, MPI_COMM_WORLD, error) ! tag 3
  call MPI_Finalize(error)
end program
