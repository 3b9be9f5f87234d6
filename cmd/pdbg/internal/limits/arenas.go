package limits

import "github.com/ebitengine/purego"

// pdbg links the C library, whose allocator reserves 64 MiB of address space for
// each thread. Under a limit that soon leaves no room for the next thread's stack.
func init() {
	const mArenaMax = -8
	flag, _ := memoryLimit()
	if flag == "" {
		return
	}
	address, err := purego.Dlsym(purego.RTLD_DEFAULT, "mallopt")
	if err != nil {
		return // only glibc has such arenas
	}
	var mallopt func(parameter, value int32) int32
	purego.RegisterFunc(&mallopt, address)
	mallopt(mArenaMax, 1)
}
