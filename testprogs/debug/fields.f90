! Fortran values to print. Every rank waits in a receive that nobody answers.
module fields
  implicit none
  type particle
    integer :: id
    real, allocatable :: track(:)
  end type particle
  double precision, allocatable :: pressure(:, :), unused(:)
contains
  subroutine exchange(row, n, fixed, title)
    use mpi
    double precision, intent(inout) :: row(:)
    integer, intent(in) :: n, fixed(n)
    character(len=*), intent(in) :: title
    integer :: message, ierr
    logical :: converged
    complex :: wave

    converged = .false.
    wave = (1.0, -2.0)
    print '(a)', 'ready'
    flush (6)
    call MPI_Recv(message, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr) ! WAIT
    print *, row, fixed, title, converged, wave
  end subroutine exchange
end module fields

program solver
  use mpi
  use fields
  implicit none
  type(particle) :: probe
  integer :: rank, i, j, ierr

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  allocate (pressure(0:1, 3))
  pressure = reshape([((100 * rank + 10 * i + j, i=0, 1), j=1, 3)], [2, 3])
  probe%id = 9
  probe%track = [0.5, 1.5]
  call exchange(pressure(1, :), 2, [6, 7], 'inlet')
  call MPI_Finalize(ierr)
end program solver
