// Command example is a client of `pdbg serve`. It prints the job's diagnosis
// and where each rank is.
//
//	go run ./api/example unix:SOCKET
//	go run ./api/example HOST:PORT KEYFILE
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"math"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	pdbgv1 "github.com/pdbg/pdbg/api/pdbg/v1"
)

func main() {
	if len(os.Args) < 2 || len(os.Args) > 3 {
		log.Fatal("usage: example unix:SOCKET | example HOST:PORT KEYFILE")
	}
	if err := show(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func show(address string, keyFile []string) error {
	// On a Unix socket the kernel tells the server who is calling.
	transport := insecure.NewCredentials()
	if len(keyFile) > 0 {
		// One file is the client's certificate, its key and the authority.
		pair, err := tls.LoadX509KeyPair(keyFile[0], keyFile[0])
		if err != nil {
			return err
		}
		authority := x509.NewCertPool()
		authority.AddCert(pair.Leaf)
		transport = credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: authority, ServerName: "pdbg"})
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return err
	}
	defer conn.Close()

	snapshot, err := pdbgv1.NewDebuggerClient(conn).GetSnapshot(context.Background(), &pdbgv1.GetSnapshotRequest{})
	if err != nil {
		return err
	}
	fmt.Println("verdict:", snapshot.Verdict)
	for _, finding := range snapshot.Findings {
		fmt.Printf("%s: %q\n", finding.Kind, finding.Summary)
	}
	for _, job := range snapshot.Jobs {
		for _, rank := range job.Ranks {
			if call := rank.Call; call != nil {
				fmt.Printf("rank %d: %s at %q line %d\n", rank.Rank, call.Name, call.File, call.Line)
			}
		}
	}
	return nil
}
