"""What one task does in each pass of the scan: map the arrays, call the mathematics, save."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from latentspark.engine.shards import ShardedGraph
from latentspark.graph.adjacency import Adjacency
from latentspark.scan import unusual
from latentspark.scan.cases import form_cases, member_scores, overlap_groups, score_members, select
from latentspark.scan.earlier import Earlier, with_past
from latentspark.scan.features import pair_features
from latentspark.scan.findings import Case, describe_groups, describe_rings
from latentspark.scan.groups import Ties
from latentspark.scan.growth import GROWTH_LIMIT, grow
from latentspark.scan.links import prepare_links
from latentspark.scan.null import LinkCounts, Null
from latentspark.scan.pairs import ACTIVITY, Clock
from latentspark.scan.runs import Habits, run_directions
from latentspark.scan.score import Matches, Search, new_search
from latentspark.scan.seeds import find_seeds, leading_seeds
from latentspark.scan.significance import ALERT
from latentspark.scan.stir import Starts

_MEMBERS = ("member_indptr", "members", "added")


class Weighed(NamedTuple):
    """The unusual groups, how many reached the largest size, and each account's best score."""

    group_file: str
    group_scores: np.ndarray
    n_largest: int
    best_file: str


@dataclass(frozen=True)
class Ledger:
    """A ledger's shards. Each method is one pass, and most take a shard's number last.

    The last three fields are known once the links are prepared, and leave mass fans out.
    """

    graph: ShardedGraph
    clock: Clock
    seed: int
    link_files: list[str] = field(default_factory=list)
    n_active: int = 1
    n_pairs: int = 1

    def _ties(self) -> Ties:
        *graph, established = self.graph.map(
            ["indptr", "neighbors", "arcs", "lifetimes", "established"]
        ).values()
        return Ties(Adjacency(*graph), established, self.n_active, self.n_pairs)

    def _search(self, null: Null) -> Search:
        arrays = self.graph.work.map(self.link_files, ["indptr", "links", "peers"])
        return new_search(**arrays, null=null, window=self.clock.window)

    def _matches(self, files: list[str]) -> Matches:
        return Matches(**self.graph.work.map(files, Matches._fields))

    def prepare_links(self, mass_fans: np.ndarray, shard: int) -> tuple[str, LinkCounts]:
        work = self.graph.work
        own = work.load(self.graph.files[shard], ["link_indptr", "links", "n_partners"])
        ties, starts = self._ties(), Starts(**self.graph.map(Starts._fields))
        arrays, counts = prepare_links(
            ties.graph,
            ties.established,
            starts,
            self.graph.ranges[shard],
            own,
            mass_fans,
            self.clock,
        )
        return work.save(arrays), counts

    def find_seeds(self, null: Null, shard: int) -> str:
        search, accounts = self._search(null), self.graph.ranges[shard]
        seeds = find_seeds(search, accounts.start, accounts.stop)
        return self.graph.work.save(select(seeds, leading_seeds(seeds))._asdict())

    def deal_seeds(self, seed_files: list[str]) -> str:
        """Share out the seeds that lead among all shards' seeds. This is one task."""
        seeds = self._matches(seed_files)
        return self._deal(seeds, np.array_split(leading_seeds(seeds), len(seed_files)))

    def deal_matches(self, match_files: list[str]) -> str:
        """Share out the matches by whole overlap groups. This is one task."""
        matches = self._matches(match_files)
        owners = overlap_groups(matches) % len(match_files)
        bounds = np.cumsum(np.bincount(owners, minlength=len(match_files)))
        return self._deal(matches, np.split(np.argsort(owners, kind="stable"), bounds[:-1]))

    def _deal(self, matches: Matches, shares: list[np.ndarray]) -> str:
        return self.graph.work.save(
            {
                f"{shard}/{name}": values
                for shard, share in enumerate(shares)
                for name, values in select(matches, share)._asdict().items()
            }
        )

    def _share(self, dealt: str, shard: int) -> Matches:
        names = [f"{shard}/{name}" for name in Matches._fields]
        return Matches(*self.graph.work.load(dealt, names).values())

    def grow_seeds(self, null: Null, dealt: str, shard: int) -> tuple[str, int]:
        """Grow a share of the leading seeds, and count those that reach the limit."""
        matches = grow(self._search(null), self._share(dealt, shard))
        n_stopped = np.count_nonzero(np.diff(matches.indptr) >= GROWTH_LIMIT)
        return self.graph.work.save(matches._asdict()), int(n_stopped)

    def form_cases(self, null: Null, dealt: str, shard: int) -> tuple[str, np.ndarray, np.ndarray]:
        """Form the cases of a share of the overlap groups; return their scores and `runs`."""
        search = self._search(null)
        cases = form_cases(search, self._share(dealt, shard))
        runs = run_directions(cases, search.links, self.clock.window)
        members = score_members(search, cases)
        arrays = {**cases._asdict(), "runs": runs, **dict(zip(_MEMBERS, members, strict=True))}
        return self.graph.work.save(arrays), cases.scores, runs

    def sample_patches(self, walkers: range) -> np.ndarray:
        """Walk from the active accounts, or a mass fan's strangers would drown out the rest."""
        active = self.graph.work.map(self.link_files, ["active"])["active"]
        starts = active if len(active) else np.arange(self.graph.n_nodes)
        return unusual.sample_patches(
            self._ties().graph, starts, walkers, self.clock.window, self.seed
        )

    def survey(self, model: unusual.MotifModel, shard: int) -> str:
        features, groups = unusual.survey_accounts(
            self._ties(), self.graph.ranges[shard], model, self.clock.window, self.seed
        )
        return self.graph.work.save({"features": features, **groups._asdict()})

    def weigh(
        self, case_files: list[str], habits: Habits, floor: float, survey_files: list[str]
    ) -> Weighed:
        """Choose the unusual groups, and score the members of all candidates. This is one task.

        An account has its best score in any case, or `floor` if that is more.
        """
        work = self.graph.work
        groups = unusual.Unusual(**work.map(survey_files, unusual.Unusual._fields))
        groups = unusual.on_ring_scale(unusual.distinct_groups(groups), self.n_active, habits.rings)
        groups = groups.take(groups.scores > max(floor, habits.rings.median))
        rows, places = np.nonzero(groups.members >= 0)
        best = np.full(self.graph.n_nodes, -np.inf)
        np.maximum.at(best, groups.members[rows, places], groups.scores[rows])
        if case_files:
            wholes, runs, *lists = work.map(case_files, ["scores", "runs", *_MEMBERS]).values()
            bounds, members, added = lists
            values = member_scores(
                habits.discount(wholes, runs),
                bounds,
                members,
                added,
                degrees=np.diff(self.graph.map(["indptr"])["indptr"]),
                active=work.map(self.link_files, ["active"])["active"],
                sure_score=float(habits.rings.score_at(ALERT)),
            )
            np.maximum.at(best, members, np.maximum(values, floor))
        n_largest = int(np.count_nonzero(groups.members[:, -1] >= 0))
        return Weighed(work.save(groups._asdict()), groups.scores, n_largest, work.save_array(best))

    def describe(
        self,
        case_files: list[str],
        habits: Habits,
        group_file: str,
        least_score: float,
        shard: int,
    ) -> list[Case]:
        """Describe a share of the rings and groups that score at least `least_score`."""
        graph, ids, history = self.graph, self.graph.ids(), self.clock.last - self.clock.first
        sides, indptr = graph.map(["link_indptr", "indptr"]).values()
        features = partial(
            pair_features, link_indptr=sides, indptr=indptr, window=self.clock.window
        )
        cases: list[Case] = []
        if case_files:
            *lists, scores, runs = graph.work.load(
                case_files[shard], [*Matches._fields, "runs"]
            ).values()
            rings = Matches(lists[0], lists[1], habits.discount(scores, runs))
            rings = select(rings, np.flatnonzero(rings.scores >= least_score))
            links = graph.work.map(self.link_files, ["links"])["links"]
            cases += describe_rings(
                rings,
                links,
                ids,
                lambda side: int(sides[side + 1] - sides[side]),
                history,
                features,
            )
        groups = unusual.Unusual(**graph.work.map([group_file], unusual.Unusual._fields))
        chosen = np.flatnonzero(groups.scores >= least_score)[shard :: len(graph.shards)]
        if len(chosen):
            times = graph.map(["time_indptr", "times"])
            cases += describe_groups(
                groups.take(chosen),
                self._ties(),
                ids,
                **times,
                window=self.clock.window,
                features=features,
            )
        return cases

    def list_accounts(
        self,
        best_file: str,
        survey_files: list[str],
        floor: float,
        past: Earlier | None,
        shard: int,
    ) -> str:
        """Write a shard's rows of the accounts table, as Parquet.

        Accounts in no case score under `floor`, in the order of their number of links. Those
        known only from the `past` come last.
        """
        work, accounts = self.graph.work, self.graph.ranges[shard]
        n_links = np.diff(work.load(self.link_files[shard], ["indptr"])["indptr"]).reshape(-1, 2)
        best = work.map_array(best_file)[accounts.start : accounts.stop]
        scores = np.maximum(best, floor - 1 / (1 + n_links.sum(axis=1)))
        features = work.load(survey_files[shard], ["features"])["features"]
        ids = self.graph.ids()
        table = pa.table(
            {
                "account": ids[accounts.start : accounts.stop],
                "score": scores,
                **work.load(self.graph.files[shard], ACTIVITY),
                "n_new_payees": n_links[:, 0],
                "n_new_payers": n_links[:, 1],
                "motif_error": features[:, 0],
                **{f"motif_{motif}": features[:, motif] for motif in range(1, features.shape[1])},
            }
        )
        earlier = None
        if past is not None:
            low = ids[accounts.start].as_py() if accounts.start else None
            high = ids[accounts.stop].as_py() if accounts.stop < len(ids) else None
            earlier = past.of_accounts(low, high)
        first_times = work.load(self.graph.files[shard], ["first_time"])["first_time"]
        table = with_past(table, first_times, earlier, self.clock.last, floor - 2)
        return work.save_table(table.to_reader())
