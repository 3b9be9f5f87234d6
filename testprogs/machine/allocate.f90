! Allocates more than `ulimit -v` allows. gfortran's run-time then exits, with no crash and no abort.
program allocate_field
  use mpi
  implicit none
  integer :: rank, ierr
  logical :: held
  real(8), allocatable, volatile :: field(:)
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  print '(a,i0,a,i0)', 'rank ', rank, ' is pid ', getpid()
  flush(6)
  do
    inquire(file='hold', exist=held)
    if (.not. held) exit
  end do
  allocate(field(merge(800000000, 1000, rank == 1 .and. command_argument_count() < 2)))
  field(1) = 1
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
end program
