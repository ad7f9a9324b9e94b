use super::*;

const CAPACITY: Capacity = Capacity { slots: 4, memory_bytes: 1000, gpu_places: 4 };

const SMALL: Demand = Demand {
    memory_bytes: 10,
    proof_bytes: 1000,
    is_long: false,
    is_last_attempt: false,
    gpu_places: 0,
    has_lent_slot: false,
    is_ahead: false,
};
const AHEAD: Demand = Demand { is_ahead: true, ..SMALL };
const LARGE: Demand = Demand { proof_bytes: 64 << 20, ..SMALL };
const SUSPECT: Demand = Demand { is_last_attempt: true, ..SMALL };
const LONG: Demand = Demand { is_long: true, ..SMALL };
const LONG_400: Demand = Demand { memory_bytes: 400, ..LONG };
const LONG_900: Demand = Demand { memory_bytes: 900, ..LONG };
const GPU: Demand = Demand { gpu_places: 1, ..SMALL };
const GPU_3: Demand = Demand { gpu_places: 3, ..GPU };
const GPU_HUGE: Demand = Demand { gpu_places: usize::MAX, ..GPU };

fn describe(decisions: &[Decision]) -> String {
    let words = decisions.iter().map(|decision| match decision {
        Decision::Start(_, slots) => format!("start {slots}"),
        Decision::WaitForSlot(_) => "wait".into(),
        Decision::KeepReady(_) => "ready".into(),
        Decision::SendToGpu(grant) => format!("gpu {}", grant.gpu_places),
        Decision::HandBack => "back".into(),
        Decision::RunAloneLater => "later".into(),
    });
    words.collect::<Vec<_>>().join(", ")
}

fn grant_of(decision: Decision) -> Option<Grant> {
    match decision {
        Decision::Start(grant, _)
        | Decision::WaitForSlot(grant)
        | Decision::KeepReady(grant)
        | Decision::SendToGpu(grant) => Some(grant),
        Decision::HandBack | Decision::RunAloneLater => None,
    }
}

/// The rule, the running jobs, the free slots, the claimed jobs, and the decisions on them.
type Case = (&'static str, &'static [Demand], usize, &'static [Demand], &'static str);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("an empty claim starts nothing", &[], 4, &[], ""),
    ("a small job takes one slot", &[], 4, &[SMALL], "start 1"),
    ("a large job takes every free slot", &[SMALL], 3, &[LARGE], "start 3"),
    ("large jobs share the slots", &[], 4, &[LARGE, LARGE], "start 2, start 2"),
    ("a large job leaves others their share", &[], 4, &[LARGE, SMALL], "start 2, start 1"),
    ("jobs past the slots go back", &[SMALL], 2, &[SMALL, SMALL, SMALL], "start 1, start 1, back"),
    ("only the first job waits for a slot", &[SMALL], 0, &[SMALL, SMALL], "wait, back"),

    ("jobs claimed ahead take no slot yet", &[], 4, &[LARGE, AHEAD, AHEAD], "start 4, ready, ready"),
    ("a long job is not kept ready", &[SMALL], 0, &[Demand { is_long: true, ..AHEAD }], "back"),
    ("a GPU job is not kept ready", &[SMALL], 0, &[Demand { gpu_places: 1, ..AHEAD }], "back"),

    ("a last attempt starts on an idle worker", &[], 4, &[SUSPECT], "start 1"),
    ("a last attempt waits for running jobs", &[SMALL], 3, &[SUSPECT], "later"),
    ("a last attempt waits for its own claim", &[], 4, &[SUSPECT, LARGE], "later, start 4"),
    ("one last attempt is awaited at a time", &[], 4, &[SUSPECT, SUSPECT], "later, back"),

    ("long jobs leave a slot", &[], 4, &[LONG; 4], "start 1, start 1, start 1, back"),
    ("long jobs leave a quarter of the memory", &[LONG_400], 3, &[LONG_400], "back"),
    ("a long job may fill the three quarters", &[LONG_400], 3, &[Demand { memory_bytes: 350, ..LONG }], "start 1"),
    ("one long job can always run", &[], 4, &[LONG_900], "start 1"),
    ("short jobs pass a refused long one", &[LONG_900], 3, &[LONG, SMALL], "back, start 1"),
    ("a long job on a lent slot leaves none", &[LONG; 3], 1, &[Demand { has_lent_slot: true, ..LONG }], "start 1"),
    ("a job on a lent slot needs no other", &[SMALL], 0, &[Demand { has_lent_slot: true, ..LARGE }], "start 1"),

    ("GPU jobs need no slot", &[SMALL], 0, &[GPU, GPU], "gpu 1, gpu 1"),
    ("GPU jobs take places by size", &[], 4, &[GPU_3, GPU], "gpu 3, gpu 1"),
    ("a GPU job makes do with the last places", &[GPU_3], 4, &[GPU_3], "gpu 1"),
    ("a huge GPU job takes all places", &[], 4, &[GPU_HUGE, GPU], "gpu 4, back"),
    ("a GPU job does not use up the one wait", &[SMALL], 0, &[GPU, SMALL, SMALL], "gpu 1, wait, back"),
];

#[test]
fn each_claim_gets_its_decisions_and_all_that_is_granted_comes_back() {
    for &(rule, running, free_slots, claimed, expected) in CASES {
        let mut scheduler = Scheduler::new(CAPACITY);
        let earlier = scheduler.decide(running, CAPACITY.slots, true);
        let decisions = scheduler.decide(claimed, free_slots, running.is_empty());
        assert_eq!(describe(&decisions), expected, "{rule}");

        let grants: Vec<_> = earlier.into_iter().chain(decisions).filter_map(grant_of).collect();
        let granted_bytes: u64 = grants.iter().map(|grant| grant.memory_bytes).sum();
        assert_eq!(scheduler.free_memory_bytes(), CAPACITY.memory_bytes - granted_bytes, "{rule}");

        grants.into_iter().for_each(|grant| scheduler.release(grant));
        assert_eq!(scheduler.free_memory_bytes(), CAPACITY.memory_bytes, "{rule}");
        assert_eq!(scheduler.free_gpu_places(), CAPACITY.gpu_places, "{rule}");
        assert!(scheduler.wants_long_jobs(), "{rule}");
    }
}

#[test]
fn long_jobs_are_not_claimed_while_one_would_go_back() {
    let cases: [(usize, &[Demand], bool); 5] = [
        (4, &[LONG, LONG], true),
        (4, &[LONG, LONG, LONG], false),
        (4, &[LONG_400, LONG_400], false),
        (4, &[LONG_900], false),
        (1, &[LONG], false),
    ];
    for (slots, claimed, wants_more) in cases {
        let mut scheduler = Scheduler::new(Capacity { slots, ..CAPACITY });
        scheduler.decide(claimed, slots, true);
        assert_eq!(scheduler.wants_long_jobs(), wants_more, "{slots} slots, {claimed:?}");
    }
}
