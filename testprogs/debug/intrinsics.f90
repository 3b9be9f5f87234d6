! Arrays, and what the compiler makes of Fortran's functions on them, for the tests on core files. It needs no MPI.
module state
  implicit none
  integer, parameter :: dp = kind(1d0)
  type grid
    real(dp), allocatable :: t(:, :)
    character(len=8) :: name = 'ocean'
    integer :: id = 4
  end type
  type(grid) :: g, tiles(3)
  real(dp), allocatable :: spare(:)
  character(len=:), allocatable :: title
  complex(dp) :: psi(3) = [(3d0, 4d0), (1d0, -2d0), (0d0, 1d0)]
  integer :: counts(-1:2) = [5, 9, -3, 9]
  logical :: wet(4) = [.true., .false., .true., .false.]
  real(dp) :: the_sum, the_largest, the_norm, the_dot, the_columns(3), the_blend(2), the_masked, the_moduli(3)
  complex(dp) :: the_square
  integer :: the_place(2), the_first(1), the_count, the_shape(2), the_rows(3)
contains
  subroutine heat(t, row, n, label)
    integer, intent(in) :: n
    real(dp), intent(inout) :: t(0:n + 1, n)
    real(dp), intent(in) :: row(:)
    character(len=*), intent(in) :: label
    real(dp) :: tolerance
    integer :: calls, turns
    common /control/ tolerance, calls
    tolerance = 0.5d0
    calls = 6
    turns = n + len(label)
    call stop_here(turns)
    t(1, 1) = row(1) + turns
  end subroutine
end module

subroutine stop_here(n)
  integer :: n
  if (n < 0) print *, n
end subroutine

program ocean
  use state
  implicit none
  integer :: i, j
  allocate (g%t(0:4, 3))
  g%t = reshape([((10 * j + (i - 2)**2 - 0.25d0 * i, i=0, 4), j=1, 3)], [5, 3])
  title = 'north.nc'
  tiles%id = [7, 8, 9]
  the_sum = sum(g%t)
  the_largest = maxval(g%t(1:3, :))
  the_norm = norm2(g%t(:, 2))
  the_dot = dot_product(g%t(1, :), g%t(2, :))
  the_columns = sum(g%t, dim=1)
  the_blend = 2 * g%t(0:1, 1) - g%t(4:3:-1, 3) / 4
  the_masked = sum(g%t, mask=g%t > 22)
  the_moduli = abs(psi)
  the_square = psi(2)**2 / conjg(psi(1))
  the_place = minloc(g%t)
  the_first = maxloc(counts)
  the_count = count(counts > 0 .and. wet)
  the_shape = shape(g%t(1:3, 2:))
  the_rows = minloc(g%t, 1)
  call heat(g%t, g%t(2, :), 3, 'inlet')
end program
