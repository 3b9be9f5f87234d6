! Takes the root of a negative number. gfortran's handler does not ask the kernel which exception it was.
! Flags: -ffpe-trap=invalid,zero,overflow
program invalid
  use mpi
  implicit none
  integer :: rank, ierr
  logical :: held
  real(8), volatile :: pressure
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  print '(a,i0,a,i0)', 'rank ', rank, ' is pid ', getpid()
  flush(6)
  do
    inquire(file='hold', exist=held)
    if (.not. held) exit
  end do
  pressure = merge(-1d0, 1d0, rank == 1 .and. command_argument_count() < 2)
  pressure = sqrt(pressure) ! negative
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
end program
