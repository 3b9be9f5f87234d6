! Mistakes that give wrong results, in Fortran, for 2 ranks. With an argument it is correct.
! With the module mpi, gfortran 12 gives some calls the line of the `if` around them.
program results
  implicit none
  include 'mpif.h'
  integer :: rank, ierr, request, step, row, op
  integer, asynchronous :: halo(4)
  double precision, allocatable :: field(:)
  logical :: wrong
  external :: keep

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  wrong = command_argument_count() == 0
  halo = 0
  allocate (field(merge(10, 11, wrong)))
  field = 0
  if (rank == 0) then
    call MPI_Isend(halo, 4, MPI_INTEGER, 1, 1, MPI_COMM_WORLD, request, ierr) ! changed_send.
    if (wrong) halo(2) = 1
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierr) ! changed_send's wait.
    call MPI_Send(field, 5, MPI_DOUBLE_PRECISION, 1, 2, MPI_COMM_WORLD, ierr)
  else
    call MPI_Recv(halo, 4, MPI_INTEGER, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
    call MPI_Recv(field, 11, MPI_DOUBLE_PRECISION, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr) ! past_block.
  end if
  do step = 1, 12
    call MPI_Type_contiguous(4, MPI_INTEGER, row, ierr) ! leaked datatypes.
    if (.not. wrong) call MPI_Type_free(row, ierr)
    call MPI_Op_create(keep, .true., op, ierr)
    call MPI_Op_free(op, ierr)
  end do
  call MPI_Finalize(ierr)
end program

subroutine keep()
end subroutine
