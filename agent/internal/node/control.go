package node

import (
	"context"
	"errors"
)

// Control runs a debugger command on this node's ranks.
func (n *Node) Control(context.Context, []byte) ([]byte, error) {
	return nil, errors.New("run control is not available on other nodes")
}
