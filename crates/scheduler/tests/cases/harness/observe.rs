//! What a test can see. Unless a method says otherwise, it tells of the last step only.

use firesteel_scheduler::{Command, EndReason, Event, Holder, JobError, JobId, JobOutput, StageInfo, TaskDescription};

use super::{BACKUP, Pattern, Rdd, Sim, Task};

impl Sim {
    /// By stage and then by partition.
    pub fn launched(&self) -> Vec<Task> {
        self.sorted(self.commands.iter().filter_map(|command| match command {
            Command::Launch(task) => Some(*task),
            _ => None,
        }))
    }

    pub fn killed(&self) -> Vec<Task> {
        self.sorted(self.commands.iter().filter_map(|command| match command {
            Command::Kill(_, task) => Some(self.history[task.0 as usize]),
            _ => None,
        }))
    }

    /// Every task that has not ended, whenever it was launched.
    pub fn running(&self) -> Vec<Task> {
        self.sorted(self.running.iter().copied())
    }

    /// How many such tasks have ever been launched.
    pub fn launches_of(&self, pattern: Pattern) -> usize {
        self.history.iter().filter(|&&task| self.named(task) == pattern).count()
    }

    /// The slots that results were delivered in.
    pub fn delivered(&self) -> Vec<u32> {
        let slots = self.commands.iter().filter_map(|command| match command {
            Command::Deliver { slot, .. } => Some(*slot),
            _ => None,
        });
        slots.collect()
    }

    pub fn end_reasons(&self) -> Vec<EndReason> {
        let reasons = self.events.iter().filter_map(|event| match event {
            Event::TaskEnd(_, reason) => Some(reason.clone()),
            _ => None,
        });
        reasons.collect()
    }

    /// The stages of the job that started.
    pub fn planned(&self) -> Vec<StageInfo> {
        let stages = self.events.iter().find_map(|event| match event {
            Event::JobStart { stages, .. } => Some(stages.clone()),
            _ => None,
        });
        stages.expect("no job started")
    }

    /// The number and attempt of each stage that was submitted.
    pub fn submitted(&self) -> Vec<(u32, u32)> {
        let stages = self.events.iter().filter_map(|event| match event {
            Event::StageSubmitted(stage) => Some((stage.id.0, stage.attempt)),
            _ => None,
        });
        stages.collect()
    }

    /// The number of each stage whose attempt failed.
    pub fn failed_stages(&self) -> Vec<u32> {
        let stages = self.events.iter().filter_map(|event| match event {
            Event::StageCompleted(stage, Some(_)) => Some(stage.id.0),
            _ => None,
        });
        stages.collect()
    }

    /// How a job ended, whenever it did.
    pub fn outcome(&self, job: JobId) -> Option<Result<JobOutput, JobError>> {
        self.outcomes.get(&job).cloned()
    }

    #[track_caller]
    pub fn error(&self, job: JobId) -> String {
        self.outcome(job).expect("the job is still active").expect_err("the job succeeded").to_string()
    }

    /// Where each output of the shuffle that `reader` reads is now, or `None` if any is missing.
    pub fn output_locations(&self, reader: &Rdd) -> Option<Vec<&'static str>> {
        let groups = self.scheduler.map_blocks(reader.input().id, 0..1).ok()?.by_holder();
        let mut outputs = Vec::new();
        for (holder, blocks) in groups {
            outputs.extend(blocks.iter().map(|block| (block.map, self.name_of(holder))));
        }
        outputs.sort_unstable();
        Some(outputs.into_iter().map(|(_, name)| name).collect())
    }

    /// Who holds the latest attempt at one output of the shuffle that `reader` reads now, best first.
    pub fn holders(&self, reader: &Rdd, map: u32) -> Vec<&'static str> {
        let shuffle = reader.input().id;
        let holders = self.scheduler.holders(shuffle, map, self.written[&(shuffle, map)].1);
        holders.into_iter().map(|holder| self.name_of(holder)).collect()
    }

    pub fn retired(&self) -> Vec<&'static str> {
        let names = self.commands.iter().filter_map(|command| match command {
            Command::Retire(executor) => Some(self.names[executor.0 as usize]),
            _ => None,
        });
        names.collect()
    }

    /// The executor target as it is now.
    pub fn wanted(&self) -> u32 {
        self.scheduler.executors_wanted().expect("dynamic allocation is off")
    }

    fn name_of(&self, holder: Holder) -> &'static str {
        match holder {
            Holder::Executor(executor) => self.names[executor.0 as usize],
            Holder::Backup => BACKUP,
        }
    }

    pub(super) fn named(&self, description: TaskDescription) -> Task {
        Task { description, on: self.names[description.executor.0 as usize] }
    }

    fn sorted(&self, tasks: impl Iterator<Item = TaskDescription>) -> Vec<Task> {
        let mut tasks: Vec<_> = tasks.map(|task| self.named(task)).collect();
        tasks.sort_by_key(|task| (task.description.stage, task.description.partition));
        tasks
    }
}
