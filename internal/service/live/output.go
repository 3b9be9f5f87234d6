package live

import (
	"io"
	"os"
	"time"
)

// followInterval is the pause between reads of a growing file.
const followInterval = 100 * time.Millisecond

// Follow copies a growing file, such as the output that a job wrote while the
// screens were open, until the function that it returns is called.
func Follow(path string, to io.Writer) (finish func(), err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	copyNew := func() { _, _ = io.Copy(to, file) } // a terminal that is gone must not end the watch
	copyNew()
	stop, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-stop:
				return
			case <-time.After(followInterval):
				copyNew()
			}
		}
	}()
	return func() {
		close(stop)
		<-done
		copyNew()
		file.Close()
	}, nil
}
