package live

import (
	"io"
	"os"
	"strings"
	"time"
)

// followInterval is the pause between reads of a growing file.
const followInterval = 100 * time.Millisecond

// NewLines returns a function that gives the lines added to a file since its last
// call. Of a flood it gives only the last.
func NewLines(path string) func() []string {
	const most = 64 << 10
	var shown int64
	return func() (lines []string) {
		file, err := os.Open(path)
		if err != nil {
			return nil // Follow reports that
		}
		defer file.Close()
		if end, _ := file.Seek(0, io.SeekEnd); end-shown > most {
			lines, shown = []string{"..."}, end-most
		}
		text, _ := io.ReadAll(io.NewSectionReader(file, shown, most))
		for line := range strings.Lines(string(text)) {
			if strings.HasSuffix(line, "\n") {
				lines, shown = append(lines, strings.TrimRight(line, "\r\n")), shown+int64(len(line))
			}
		}
		return lines
	}
}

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
