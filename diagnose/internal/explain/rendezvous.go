package explain

import (
	"fmt"
	"net"
	"strconv"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

var rendezvousAdvice = map[detect.RendezvousMatter]string{
	detect.OtherPort:   "All ranks need the same MASTER_PORT. Choose it once, before they are started.",
	detect.OtherSize:   "All ranks need the same world size.",
	detect.SameRank:    "Each rank needs a number of its own.",
	detect.Unconnected: "MASTER_ADDR must name the node of rank 0, in a way that every node can reach. If it does, check the firewall for that port.",
}

func (x *Explainer) apart(c Cause, d detect.Apart) snapshot.Finding {
	const mostParties = 4
	var parts []string
	for _, p := range d.Parties {
		if does := partyDoes(p, d.About); does != "" {
			parts = append(parts, wording.Ranks(p.Ranks)+" "+does)
		}
	}
	waiting := x.Where((*proof.Class).Starting)
	return snapshot.Finding{
		Summary: fmt.Sprintf("%s in %s, and %s not meet: %s.", wording.Subject(waiting, "waits", "wait"), x.callNames(waiting),
			wording.Agree(waiting, "the ranks do", "do"), wording.List(parts, mostParties)),
		Evidence: x.evidenceOf(c.Culprits, waiting),
		Advice:   rendezvousAdvice[d.About],
	}
}

// partyDoes is empty for a party that has no part in the matter.
func partyDoes(p detect.Party, about detect.RendezvousMatter) string {
	address := net.JoinHostPort(p.Host, strconv.Itoa(p.Port))
	switch {
	case about == detect.OtherSize:
		return fmt.Sprint("gave a world size of ", p.Size)
	case about == detect.SameRank && p.Rank < 0:
		return ""
	case about == detect.SameRank:
		return fmt.Sprint("gave the rank ", p.Rank)
	case p.Port == 0:
		return "" // it is past that step, or meets in a file
	case p.State == snapshot.RendezvousListening:
		return wording.Agree(p.Ranks, "listens", "listen") + fmt.Sprint(" on port ", p.Port)
	case p.State == snapshot.RendezvousConnected:
		return wording.Agree(p.Ranks, "is", "are") + " connected to " + address
	case p.State == snapshot.RendezvousCalling:
		return wording.Agree(p.Ranks, "calls ", "call ") + address + " in vain"
	}
	return "gave " + address
}
