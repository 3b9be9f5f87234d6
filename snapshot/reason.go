package snapshot

// Reason is why a rank has failed or stands still. Later releases may add more.
type Reason string

// The reasons that are a limit of the rank or of its node.
const (
	ReasonOpenFiles    Reason = "open-files"
	ReasonAddressSpace Reason = "address-space"
	ReasonDataSize     Reason = "data-size"
	ReasonMappings     Reason = "mappings"
	ReasonLockedMemory Reason = "locked-memory"
	// ReasonProcesses is the user's limit on threads and processes, and ReasonTasks the cgroup's.
	ReasonProcesses Reason = "processes"
	ReasonTasks     Reason = "cgroup-tasks"
	ReasonMemory    Reason = "out-of-memory"
	ReasonFileSize  Reason = "file-size"
	ReasonCPUTime   Reason = "cpu-time"
	ReasonShmFull   Reason = "shm-full"
	ReasonTempFull  Reason = "temp-full"
	ReasonDiskFull  Reason = "disk-full"
	ReasonInodes    Reason = "inodes"
	ReasonQuota     Reason = "quota"
)

// The other reasons of a failure.
const (
	ReasonStackOverflow Reason = "stack-overflow"
	// ReasonRecursion is a stack overflow in a function that calls itself.
	ReasonRecursion     Reason = "recursion"
	ReasonTruncatedFile Reason = "truncated-file"
	ReasonHandles       Reason = "handles"
	ReasonNullPointer   Reason = "null-pointer"
	ReasonPastMapping   Reason = "past-mapping"
	ReasonReadOnly      Reason = "read-only"
	ReasonForeignHandle Reason = "foreign-handle"
	ReasonArithmetic    Reason = "arithmetic"
)

// Limit is a resource that a rank has used up, or nearly.
type Limit struct {
	Kind Reason `json:"kind"`
	// Max and Used are bytes, seconds or a count. Each is 0 if unknown.
	Max  uint64 `json:"max,omitempty"`
	Used uint64 `json:"used,omitempty"`
	// Refused is set if a call of the rank was seen to fail with this limit's error.
	Refused bool `json:"refused,omitempty"`
	// Path is a folder of the file system that is full.
	Path string `json:"path,omitempty"`
	// File is one that the rank writes there. Of open files it is the commonest
	// file, folder or sort, which Count of them are.
	File  string `json:"file,omitempty"`
	Count int    `json:"count,omitempty"`
}

// Access says where the address of a bad access lies.
type Access struct {
	Place AccessPlace `json:"place"`
	// Mapping is a path, or the kernel's name such as [heap]. It is empty for anonymous memory.
	Mapping string `json:"mapping,omitempty"`
	// Size is that of the mapping, or with AccessPastFile that of the file.
	Size uint64 `json:"size,omitempty"`
	// Offset is how far the address is past the mapping's end, or into the file.
	Offset uint64 `json:"offset,omitempty"`
}

// AccessPlace is how an address lies to a mapping.
type AccessPlace string

// The places.
const (
	AccessUnmapped    AccessPlace = "unmapped"
	AccessPastMapping AccessPlace = "past-mapping"
	AccessReadOnly    AccessPlace = "read-only"
	// AccessPastFile is in the mapping of a file, but beyond the file's end.
	AccessPastFile AccessPlace = "past-file"
	// AccessInFile is a part of a mapped file that its file system could not provide.
	AccessInFile AccessPlace = "in-file"
)

// Overflow is a stack that a thread has run out of.
type Overflow struct {
	// Stack is absent if it is not known which thread it was.
	Stack StackOwner `json:"stack,omitempty"`
	// Size is the room that the stack has; 0 for a main stack with no limit.
	Size uint64 `json:"size,omitempty"`
	// Needed is how much of it the thread had asked for, if that is known.
	Needed uint64 `json:"needed,omitempty"`
	// Setting is the variable that has sized OpenMP's stacks, with its value.
	Setting string `json:"setting,omitempty"`
	// Inferred is set if the thread's registers were lost. Its stack was then full, or the
	// kernel had no room on it to run the rank's signal handler.
	Inferred bool `json:"inferred,omitempty"`
}

// StackOwner is a sort of thread.
type StackOwner string

// The sorts.
const (
	StackOfMain   StackOwner = "main"
	StackOfOpenMP StackOwner = "openmp"
	StackOfThread StackOwner = "thread"
)
