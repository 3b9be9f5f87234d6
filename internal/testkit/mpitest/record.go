package mpitest

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/snapshot"
)

// Record saves a snapshot that has passed its test in a folder of diagnose/testdata, if
// PDBG_TEST_RECORD is set. It leaves out the names that belong to this machine.
func Record(t *testing.T, folder, name string, s *snapshot.Snapshot) {
	if os.Getenv("PDBG_TEST_RECORD") == "" || t.Failed() {
		return
	}
	name = regexp.MustCompile(`[^\w-]+`).ReplaceAllString(name, "_") + ".json.zst"
	dir := filepath.Join(Root(), "diagnose", "testdata", folder)
	Must(t, os.MkdirAll(dir, 0o755))
	anonymous, err := Anonymous(s)
	Must(t, err)
	Must(t, anonymous.Save(filepath.Join(dir, name)))
}

// Anonymous returns a copy of a snapshot without this machine's name, folders and settings.
func Anonymous(s *snapshot.Snapshot) (*snapshot.Snapshot, error) {
	var file bytes.Buffer
	if err := s.Write(&file); err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	text := strings.NewReplacer(Root()+"/", "", Cache(), "/opt").Replace(file.String())
	text = regexp.MustCompile(regexp.QuoteMeta(os.TempDir())+`/[\w.-]+`).ReplaceAllString(text, "/scratch")
	text = regexp.MustCompile(`\b`+regexp.QuoteMeta(host)+`\b`).ReplaceAllString(text, "node")
	s, err = snapshot.Read(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	s.Tool = ""
	for i := range s.Jobs {
		s.Jobs[i].Setups, s.Jobs[i].Programs = nil, nil
	}
	return s, nil
}
