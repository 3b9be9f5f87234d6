package snapshot

// Attempt is a TCP connection that a process tries to make, and that is not answered.
type Attempt struct {
	// To is an address or a host's name, and a port.
	To string `json:"to"`
	// Tries counts how often the kernel has asked for it.
	Tries int64 `json:"tries,omitempty"`
	// Loopback is present if the name resolves to this address of the process's own node.
	Loopback string `json:"loopback,omitempty"`
}

// Network is how a node is connected.
type Network struct {
	// Addresses are its IPv4 and global IPv6 addresses, without those of loopback.
	Addresses []Address `json:"addresses,omitempty"`
	// Listening is set if its ranks take TCP connections.
	Listening bool `json:"listening,omitempty"`
	// Loopback is present if they do so only on this address, which the node's name resolves to.
	Loopback string `json:"loopback,omitempty"`
}

// Address is one of a node's addresses.
type Address struct {
	Interface string `json:"interface"`
	// Prefix is the address and the length of its network's part, as in 10.0.0.1/24.
	Prefix string `json:"prefix"`
	// Dropped is set if the node has lately connected to a rank's port at this address of its own, and hung up.
	Dropped bool `json:"dropped,omitempty"`
}
