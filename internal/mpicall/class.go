// Package mpicall knows what the MPI standard says about each function's way
// of waiting, and which of a rank's operations a call waits on.
package mpicall

import "strings"

// Class is the way in which an MPI function waits.
type Class int

// The classes.
const (
	// Local functions return without waiting for another process.
	Local Class = iota
	// Send, Receive and Exchange wait on their own one or two messages.
	Send
	Receive
	Exchange
	// Probe waits for a message without receiving it.
	Probe
	// WaitAll needs all of its requests, WaitAny one of them.
	WaitAll
	WaitAny
	// Test and TestProbe return at once, but programs wait by looping on them.
	Test
	TestProbe
	// Synchronizing collectives return on no member until all have entered.
	Synchronizing
	// Collective is any other collective: some members may leave it early.
	Collective
	// OneSided functions wait on a window's lock, epoch or transfers.
	OneSided
	// FileIO waits on the file system alone.
	FileIO
	// Dynamic functions wait on processes outside the job.
	Dynamic
	// Init and Finalize start and end the library.
	Init
	Finalize
)

var classes = index(map[Class]string{
	Send:      "Send Ssend Rsend Buffer_detach Buffer_flush",
	Receive:   "Recv Mrecv",
	Exchange:  "Sendrecv Sendrecv_replace",
	Probe:     "Probe Mprobe",
	WaitAll:   "Wait Waitall",
	WaitAny:   "Waitany Waitsome",
	Test:      "Test Testall Testany Testsome Request_get_status Parrived",
	TestProbe: "Iprobe Improbe Win_test",
	Synchronizing: `Barrier Allreduce Allgather Alltoall Reduce_scatter_block
		Comm_dup Comm_dup_with_info Comm_split Comm_split_type Comm_create Cart_create Cart_sub
		Graph_create Dist_graph_create Dist_graph_create_adjacent
		Win_create Win_create_dynamic Win_allocate Win_allocate_shared Win_fence Win_free`,
	Collective: `Bcast Reduce Gather Gatherv Scatter Scatterv Scan Exscan Allgatherv Alltoallv Alltoallw
		Reduce_scatter Neighbor_allgather Neighbor_allgatherv Neighbor_alltoall Neighbor_alltoallv
		Neighbor_alltoallw Comm_create_group Comm_create_from_group Intercomm_create
		Intercomm_create_from_groups Intercomm_merge Comm_free Comm_set_info Win_set_info
		File_open File_close File_set_view File_set_size File_set_info File_set_atomicity File_preallocate
		File_sync File_seek_shared File_read_all File_write_all File_read_at_all File_write_at_all
		File_read_ordered File_write_ordered File_read_all_begin File_read_all_end File_write_all_begin
		File_write_all_end File_read_at_all_begin File_read_at_all_end File_write_at_all_begin
		File_write_at_all_end File_read_ordered_begin File_read_ordered_end File_write_ordered_begin
		File_write_ordered_end`,
	OneSided: `Win_lock Win_lock_all Win_unlock Win_unlock_all Win_flush Win_flush_all Win_flush_local
		Win_flush_local_all Win_start Win_complete Win_wait`,
	FileIO:   "File_read File_write File_read_at File_write_at File_read_shared File_write_shared File_delete",
	Dynamic:  "Comm_accept Comm_connect Comm_join Comm_spawn Comm_spawn_multiple Comm_disconnect Lookup_name Session_finalize",
	Init:     "Init Init_thread Session_init",
	Finalize: "Finalize",
})

func index(lists map[Class]string) map[string]Class {
	byName := map[string]Class{}
	for class, names := range lists {
		for name := range strings.FieldsSeq(names) {
			byName["MPI_"+name] = class
		}
	}
	return byName
}

// ClassOf returns the class of a function, given its C name.
func ClassOf(name string) Class {
	return classes[strings.TrimSuffix(name, "_c")] // MPI 4's large-count forms
}

// Polls reports whether the class waits only if the program loops on it.
func (c Class) Polls() bool { return c == Test || c == TestProbe }

// Blocks reports whether the class may wait for another process.
func (c Class) Blocks() bool { return c != Local && c != FileIO && !c.Polls() }

// IsCollective reports whether all members of a communicator make the call.
func (c Class) IsCollective() bool { return c == Synchronizing || c == Collective }

// Purpose says what a one-sided synchronisation waits for; it is empty for
// other functions.
func Purpose(name string) string {
	switch {
	case ClassOf(name) != OneSided:
		return ""
	case strings.HasPrefix(name, "MPI_Win_lock"):
		return "for a window lock that another rank holds, or for the target to enter MPI"
	case name == "MPI_Win_start":
		return "for its targets to call MPI_Win_post"
	case name == "MPI_Win_complete":
		return "for its targets to call MPI_Win_post and take its transfers"
	case name == "MPI_Win_wait":
		return "for its origins to call MPI_Win_complete"
	}
	return "for its one-sided transfers to complete at the target"
}
