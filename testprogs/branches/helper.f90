! Only the writers call a routine whose helper broadcasts to their groups. The small broadcast
! returns at once, and the group's next one gets its value.
module output
  use mpi
  implicit none
  integer :: rank, group, ierr
  logical :: is_writer, created = .false.
contains
  subroutine entry_exists(name, found)
    character(*), intent(in) :: name
    logical, intent(out) :: found
    found = is_writer .and. name == 'field' .and. created
    call MPI_Bcast(found, 1, MPI_LOGICAL, 0, group, ierr)
  end subroutine

  subroutine write_index()
    logical :: found
    if (.not. is_writer) return ! writers.
    call entry_exists('index', found) ! stray.
    if (found) print *, 'the index is there'
  end subroutine

  subroutine write_field(u)
    real(8), intent(in) :: u
    real(8) :: both(2)
    logical :: found
    integer :: length
    call entry_exists('field', found)
    if (.not. found) then ! found.
      call MPI_Allreduce(1, length, 1, MPI_INTEGER, MPI_SUM, group, ierr)
      created = .true.
    end if
    call MPI_Allgather(u, 1, MPI_DOUBLE_PRECISION, both, 1, MPI_DOUBLE_PRECISION, group, ierr)
    if (command_argument_count() < 2) call write_index()
  end subroutine
end module

program flow
  use output
  implicit none
  integer :: step
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  is_writer = mod(rank, 2) == 0
  call MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, group, ierr)
  print *, 'ready'
  flush(6)
  do step = 1, 4
    call MPI_Barrier(MPI_COMM_WORLD, ierr)
    call write_field(1d0)
  end do
  call MPI_Finalize(ierr)
end program
