! The main program of the Fortran programs here; see ../README.md.
program corpus
  implicit none
  include 'mpif.h'
  character(len=16) :: word
  double precision :: seconds, start
  integer :: rank, ierr
  logical :: healthy, more, told_to_stop

  call get_command_argument(1, word)
  healthy = word == 'healthy'
  seconds = 2
  call get_command_argument(2, word)
  if (word /= '') read (word, *) seconds
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  print '(a)', 'ready'
  flush (6)

  start = MPI_Wtime()
  do
    call step(rank, healthy)
    if (.not. healthy) exit
    inquire (file='stop', exist=told_to_stop)
    more = MPI_Wtime() - start < seconds .and. .not. told_to_stop
    call MPI_Bcast(more, 1, MPI_LOGICAL, 0, MPI_COMM_WORLD, ierr)
    if (.not. more) exit
  end do
  call MPI_Finalize(ierr)
  print '(a)', 'correct'
end program corpus
