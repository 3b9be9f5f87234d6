package tui

import (
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
)

// newsSource is a Debugger that can also speak between commands.
type newsSource interface {
	News(ctx context.Context) (lines []string, failure *snapshot.Frame)
	Complete(ctx context.Context, line string) []string
}

// backgroundUnlisted runs work as background does, but does not show as a task.
func (a *app) backgroundUnlisted(work func() func()) {
	if apply := work(); apply != nil {
		select {
		case <-a.ctx.Done():
		case a.results <- apply:
		}
	}
}

// followNews shows the job's output as it comes, and turns to a failure.
func (p *consolePage) followNews(a *app, source newsSource) {
	for {
		select {
		case <-a.ctx.Done():
			return
		case <-time.After(300 * time.Millisecond):
		}
		a.backgroundUnlisted(func() func() {
			lines, failure := source.News(a.ctx)
			if lines == nil {
				return nil
			}
			return func() {
				for _, line := range lines {
					p.add(text.Plain, line)
				}
				if failure != nil {
					p.at, p.answerAt, a.outdated = *failure, len(p.log)-len(lines), time.Now()
					p.open(a)
				}
			}
		})
	}
}

// complete extends the prompt's last word as far as all its endings agree, and lists them.
func (p *consolePage) complete(a *app, source newsSource) {
	asking, line := a.prompt, string(a.prompt.before)
	go a.backgroundUnlisted(func() func() {
		words := source.Complete(a.ctx, strings.TrimLeft(line[strings.LastIndexByte(line, ';')+1:], " "))
		return func() {
			if len(words) == 0 || a.prompt != asking || string(asking.before) != line {
				return
			}
			common := words[0]
			for _, word := range words {
				for !strings.HasPrefix(word, common) {
					common = common[:len(common)-1]
				}
			}
			stem := strings.TrimRightFunc(line, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })
			if len(words) > 1 {
				p.add(text.Faint, strings.Join(words, "  "))
			}
			if !strings.HasSuffix(stem, "/") || strings.Contains(stem, " ") {
				asking.before = []rune(stem + common)
			}
		}
	})
}
