package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/internal/base/version"
	"github.com/pdbg/pdbg/snapshot"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			fmt.Printf("pdbg %s, %s/%s, snapshot format %d\n", version.String(), runtime.GOOS, runtime.GOARCH, snapshot.SchemaVersion)
		},
	}
}
