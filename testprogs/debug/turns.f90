! A loop whose first turns gfortran peels off at -O2. It goes round until there is a file called `stop`.
module tide
  implicit none
  real(8) :: level(6, 6) = 1
contains
  subroutine rise(h, n)
    integer, intent(in) :: n
    real(8), intent(inout) :: h(n, n)
    h = 0.5d0 * h + 0.5d0
  end subroutine
end module

program turns
  use tide
  implicit none
  include 'mpif-handles.h'
  integer :: step, error
  real(8) :: mine, total
  logical :: done
  call MPI_Init(error)
  do step = 1, 2000000000
    if (step <= 4) call sleep(0)
    if (step == 30) print *, 'ready'
    if (step == 30) flush (6)
    call rise(level, 6) ! ROUND
    mine = sum(level) ! SUM
    call MPI_Allreduce(mine, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error) ! REDUCE
    inquire (file='stop', exist=done)
    if (done) exit
  end do
  if (total == 36) print *, 'correct'
  call MPI_Finalize(error)
end program
