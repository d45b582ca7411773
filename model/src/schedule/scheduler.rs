//! The event loop, which runs the threads of all requests on one clock.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::balancer::Balancer;
use super::cores::Cores;
use super::{Deadlock, Measurements, Place, Station, Task, Traffic, Usage};

/// Sends `requests` in order, and measures those in the range `measured`.
pub(crate) fn simulate(
    stations: &[Station],
    requests: &[&[Task]],
    measured: Range<usize>,
    traffic: Traffic,
    seed: u64,
) -> Result<Measurements, Deadlock> {
    let replicas = |station: &Station| (0..station.replicas).map(|_| Replica::default()).collect();
    let mut scheduler = Scheduler {
        stations,
        requests,
        traffic,
        balancer: Balancer::new(stations),
        replicas: stations.iter().map(replicas).collect(),
        results: Measurements {
            seconds: vec![0.0; measured.len()],
            usage: vec![Usage::default(); stations.len()],
        },
        measured,
        rng: Pcg64::seed_from_u64(seed),
        now: 0.0,
        sent: 0,
        events: BinaryHeap::new(),
        ready: VecDeque::new(),
        threads: Vec::new(),
        unused: Vec::new(),
    };
    scheduler.run();
    for (usage, replicas) in scheduler.results.usage.iter_mut().zip(&scheduler.replicas) {
        let total = |count: fn(&Replica) -> u64| replicas.iter().map(count).sum::<u64>() as f64;
        usage.crowded = total(|it| it.crowded) / total(|it| it.asked).max(1.0);
    }
    let is_finished = scheduler.unused.len() == scheduler.threads.len();
    if is_finished { Ok(scheduler.results) } else { Err(Deadlock) }
}

type ThreadId = usize;

struct Scheduler<'a> {
    stations: &'a [Station],
    requests: &'a [&'a [Task]],
    measured: Range<usize>,
    traffic: Traffic,
    balancer: Balancer<'a>,
    /// The state of each replica of each station.
    replicas: Vec<Vec<Replica>>,
    results: Measurements,
    rng: Pcg64,
    now: f64,
    /// The number of requests that have arrived.
    sent: usize,
    /// Each event with the bits of its time, which sort like the time as that is never negative.
    events: BinaryHeap<Reverse<(u64, Event)>>,
    /// The threads that can go on now.
    ready: VecDeque<ThreadId>,
    threads: Vec<Thread<'a>>,
    /// The threads that have ended, whose places can be used again.
    unused: Vec<ThreadId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Wake(ThreadId),
    /// The first job on some cores ends, unless their jobs have changed since `version`.
    Computed {
        station: usize,
        replica: usize,
        version: u64,
    },
    Arrival,
}

#[derive(Default)]
struct Replica {
    /// The workers or connections that are taken.
    taken: u32,
    /// The threads that wait for one, and since when.
    queue: VecDeque<(ThreadId, f64)>,
    cores: Cores,
    /// How often one was asked for, and how often that met a crowd.
    asked: u64,
    crowded: u64,
}

struct Thread<'a> {
    request: Request,
    tasks: &'a [Task],
    role: Role,
    /// The branches of its current parallel task that have not started, and how many are running.
    unstarted: &'a [Vec<Task>],
    running: usize,
}

#[derive(Clone, Copy)]
struct Request {
    number: usize,
    arrival: f64,
    /// Seeds the choice of replicas.
    seed: u64,
}

#[derive(Clone, Copy)]
enum Role {
    Main,
    BranchOf(ThreadId),
    Detached,
}

impl<'a> Scheduler<'a> {
    fn run(&mut self) {
        match self.traffic {
            Traffic::Rate(_) => self.schedule(0.0, Event::Arrival),
            Traffic::Users(users) => (0..users).for_each(|_| self.send()),
        }
        loop {
            while let Some(thread) = self.ready.pop_front() {
                self.resume(thread);
            }
            let Some(Reverse((time, event))) = self.events.pop() else { return };
            self.now = f64::from_bits(time);
            match event {
                Event::Wake(thread) => self.resume(thread),
                Event::Computed { station, replica, version } => {
                    self.end_computing(station, replica, version);
                }
                Event::Arrival => self.arrive(),
            }
        }
    }

    fn schedule(&mut self, delay: f64, event: Event) {
        self.events.push(Reverse(((self.now + delay).to_bits(), event)));
    }

    fn arrive(&mut self) {
        // While nothing runs, the clock can start again. That keeps it precise at low rates.
        if self.unused.len() == self.threads.len() && self.events.is_empty() {
            self.now = 0.0;
        }
        self.send();
        if let Traffic::Rate(rate) = self.traffic
            && self.sent < self.requests.len()
        {
            let gap = -libm::log(1.0 - self.rng.random::<f64>()) / rate;
            self.schedule(gap, Event::Arrival);
        }
    }

    /// Starts the next request, if there is one.
    fn send(&mut self) {
        if let Some(tasks) = self.requests.get(self.sent) {
            let request = Request { number: self.sent, arrival: self.now, seed: self.rng.random() };
            self.sent += 1;
            self.spawn(request, tasks, Role::Main);
        }
    }

    fn spawn(&mut self, request: Request, tasks: &'a [Task], role: Role) {
        let thread = Thread { request, tasks, role, unstarted: &[], running: 0 };
        if let Some(id) = self.unused.pop() {
            self.threads[id] = thread;
            self.ready.push_back(id);
        } else {
            self.ready.push_back(self.threads.len());
            self.threads.push(thread);
        }
    }

    /// Runs a thread until it has to wait, or ends.
    fn resume(&mut self, id: ThreadId) {
        let request = self.threads[id].request;
        while let Some(task) = self.threads[id].tasks.split_off_first() {
            match task {
                Task::Delay(seconds) => return self.schedule(*seconds, Event::Wake(id)),
                Task::Compute { at, seconds, cores } => {
                    return self.compute(id, *at, *seconds, *cores);
                }
                Task::Acquire(place) => {
                    if !self.acquire(id, *place) {
                        return;
                    }
                }
                Task::Release(place) => self.release(request, *place),
                Task::Detached(tasks) => self.spawn(request, tasks, Role::Detached),
                Task::Parallel { at_most, branches } => {
                    self.threads[id].unstarted = branches;
                    for _ in 0..branches.len().min(*at_most) {
                        self.start_branch(id);
                    }
                    if !branches.is_empty() {
                        return;
                    }
                }
            }
        }
        self.end(id);
    }

    fn start_branch(&mut self, parent: ThreadId) {
        let thread = &mut self.threads[parent];
        if let Some(tasks) = thread.unstarted.split_off_first() {
            thread.running += 1;
            let request = thread.request;
            self.spawn(request, tasks, Role::BranchOf(parent));
        }
    }

    fn end(&mut self, id: ThreadId) {
        let Thread { request, role, .. } = self.threads[id];
        self.unused.push(id);
        match role {
            Role::Main => {
                if self.measured.contains(&request.number) {
                    let position = request.number - self.measured.start;
                    self.results.seconds[position] = self.now - request.arrival;
                }
                if matches!(self.traffic, Traffic::Users(_)) {
                    self.send();
                }
            }
            Role::BranchOf(parent) => {
                self.threads[parent].running -= 1;
                self.start_branch(parent);
                if self.threads[parent].running == 0 {
                    self.ready.push_back(parent);
                }
            }
            Role::Detached => {}
        }
    }

    fn replica(&mut self, request: Request, place: Place) -> usize {
        self.balancer.replica(request.number, request.seed, place)
    }

    /// Returns whether the thread has got what it wants. Otherwise it is in the queue.
    fn acquire(&mut self, id: ThreadId, place: Place) -> bool {
        let request = self.threads[id].request;
        let replica = self.replica(request, place);
        let replica = &mut self.replicas[place.station][replica];
        replica.asked += 1;
        replica.crowded += u64::from(replica.taken >= self.stations[place.station].crowd);
        if f64::from(replica.taken) >= self.stations[place.station].size {
            replica.queue.push_back((id, self.now));
            return false;
        }
        replica.taken += 1;
        self.account(request, place.station, request.arrival - self.now, 0.0);
        true
    }

    /// The time that a request holds something is its age at the release less that at the grant.
    fn release(&mut self, request: Request, place: Place) {
        self.account(request, place.station, self.now - request.arrival, 0.0);
        let replica = self.replica(request, place);
        let replica = &mut self.replicas[place.station][replica];
        if let Some((id, since)) = replica.queue.pop_front() {
            let next = self.threads[id].request;
            self.account(next, place.station, next.arrival - self.now, self.now - since);
            self.ready.push_back(id);
        } else {
            replica.taken -= 1;
        }
    }

    fn compute(&mut self, id: ThreadId, place: Place, seconds: f64, cores: f64) {
        let request = self.threads[id].request;
        let replica = self.replica(request, place);
        let size = self.stations[place.station].size;
        self.replicas[place.station][replica].cores.add(self.now, size, id, seconds, cores);
        self.account(request, place.station, seconds * cores, 0.0);
        self.schedule_computed(place.station, replica);
    }

    fn end_computing(&mut self, station: usize, replica: usize, version: u64) {
        let size = self.stations[station].size;
        let cores = &mut self.replicas[station][replica].cores;
        if cores.version == version
            && let Some((id, waited)) = cores.remove_first(self.now, size)
        {
            self.account(self.threads[id].request, station, 0.0, waited);
            self.ready.push_back(id);
            self.schedule_computed(station, replica);
        }
    }

    fn schedule_computed(&mut self, station: usize, replica: usize) {
        let cores = &self.replicas[station][replica].cores;
        if let Some(delay) = cores.time_to_first_end(self.stations[station].size) {
            self.schedule(delay, Event::Computed { station, replica, version: cores.version });
        }
    }

    fn account(&mut self, request: Request, station: usize, busy: f64, waited: f64) {
        if self.measured.contains(&request.number) {
            self.results.usage[station].busy += busy;
            self.results.usage[station].waited += waited;
        }
    }
}
