package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pdbg/pdbg/cmd/pdbg/internal/server"
)

func serveCommand() *cobra.Command {
	var target targetFlags
	var socket, listen, key string
	cmd := &cobra.Command{
		Use:   "serve [flags] [TARGET…]",
		Short: "Serve the gRPC API, for other front ends",
		Long: `Serve offers snapshots, events and run control over gRPC, and prints its address.
It listens on a Unix socket that only you can use or, with --listen, on TCP with
mutual TLS. When it ends, every rank is freed.
` + targetHelp,
		Example: "  pdbg serve --socket job.sock 5666\n  pdbg serve --listen :7070 --key job.pem slurm:4711",
		RunE: func(cmd *cobra.Command, targets []string) error {
			if (listen == "") != (key == "") || (listen != "" && socket != "") {
				return usagef("give --socket, or both --listen and --key, or none of them")
			}
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			session, err := target.open(ctx, targets)
			if err != nil {
				return err
			}
			defer session.Close()
			var at server.Endpoint
			scheme := ""
			if listen != "" {
				at, err = server.TCP(listen, key)
			} else {
				scheme = "unix:"
				at, err = server.Unix(cmp.Or(socket, filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), os.TempDir()), fmt.Sprintf("pdbg-%d.sock", os.Getpid()))))
			}
			if err != nil {
				return usage(err)
			}
			defer at.Close()
			fmt.Println(scheme + at.Addr().String())
			return server.Serve(ctx, at, session)
		},
	}
	target.addFlags(cmd)
	cmd.Flags().StringVar(&socket, "socket", "", "listen on the Unix socket at `PATH` (default: a new one in your run-time folder)")
	cmd.Flags().StringVar(&listen, "listen", "", "listen on TCP at `ADDRESS` instead")
	cmd.Flags().StringVar(&key, "key", "", "with --listen, write the client's certificate and key to this new `FILE`")
	return cmd
}
