package node

import "sync"

// queue passes items on without ever blocking the sender.
type queue[T any] struct {
	mu    sync.Mutex
	items []T
	// ready has room for one wake-up.
	ready chan struct{}
}

func (q *queue[T]) add(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *queue[T]) take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	return items
}
