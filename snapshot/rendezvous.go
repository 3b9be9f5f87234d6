package snapshot

// Rendezvous is what a PyTorch rank that waits for the others to start has been told.
type Rendezvous struct {
	// Rank and Size are as the program gave them.
	Rank int `json:"rank"`
	Size int `json:"size"`
	// Host and Port are where the ranks meet, unless they do so in a file.
	Host string `json:"host,omitempty"`
	Port int    `json:"port,omitempty"`
	// State is present with Port, if the rank's sockets were read.
	State RendezvousState `json:"state,omitempty"`
}

// RendezvousState is what a rank's sockets show of its rendezvous.
type RendezvousState string

// The states. A rank that calls has no connection yet.
const (
	RendezvousListening RendezvousState = "listening"
	RendezvousCalling   RendezvousState = "calling"
	RendezvousConnected RendezvousState = "connected"
)
