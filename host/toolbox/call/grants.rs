//! What a call's policy allows, made ready for that one call.

use std::sync::Arc;

use super::ActiveCall;
use super::hold::CallGuard;
use crate::activity::{Place, Tape};
use crate::backend::{Grants, Mount};
use crate::guard::{Checkpoint, GuardedFolder, Labelled, Rules, secret_place};
use crate::policy::Settings;
use crate::tool::ToolError;
use crate::toolbox::plugin::{OfferedTool, Plugin};
use crate::toolbox::state::StateLock;
use crate::toolbox::tmp::TmpFolder;
use crate::toolbox::{Inner, User};

impl ActiveCall<'_> {
    /// A replay gets no folder but `/tmp`, and reaches nothing that the guard need watch.
    pub(super) fn grants(
        &mut self,
        tool: &OfferedTool,
        settings: Arc<Settings>,
        state: Option<&StateLock>,
    ) -> Result<(Grants, Option<CallGuard>), ToolError> {
        let Inner { client, runtime, records, .. } = self.toolbox;
        let (plugin, policy) = (&tool.plugin, &tool.plugin.policy);
        let tape = self.options.replay.clone().or_else(|| records.then(|| Tape::record(&settings)));
        let max_open = runtime.open_files_per_call();
        let mut grants =
            Grants::new(policy.clone(), settings, Vec::new(), client.clone(), tape, max_open);
        grants.egress.is_read_only = policy.tools.is_read_only(&tool.tool.own_name);
        let mut guard = None;
        if self.options.replay.is_none() && policy.grants_a_place() {
            let guard = guard.insert(self.checkpoint(tool, &grants));
            grants.egress.checkpoint = Some(guard.checkpoint.clone());
            grants.mounts = self.mounts(plugin, state, guard)?;
        }
        if policy.has_tmp {
            let tmp = TmpFolder::new()
                .map_err(|error| self.host_error("make the tool's /tmp", error.to_string()))?;
            grants.mounts.push(Mount::Tmp { path: tmp.path.clone() });
            self.tmp = Some(tmp);
        }
        Ok((grants, guard))
    }

    /// Reads are remembered and logged whether or not the guard is on.
    fn checkpoint(&self, tool: &OfferedTool, grants: &Grants) -> CallGuard {
        let (toolbox, plugin) = (self.toolbox, &tool.plugin);
        let (reads, is_guarded) = (self.entrance.reads(), self.entrance.is_guarded());
        if is_guarded {
            let (version, user) = (self.entrance.toolbox().version(), self.entrance.user());
            let offer = (version, user.map(User::patterns));
            reads.fill_gaps(offer, || toolbox.sensitive_places_on_offer(user));
        }
        let is_set = |name: &String| grants.settings.env.iter().any(|(set, _)| set == name);
        let secrets = plugin.policy.env.iter().filter(|entry| entry.secret && is_set(&entry.name));
        let rules = Rules {
            asks_about_changes: self.approved.is_none() && tool.asks_about_changes(is_guarded),
            asks_about_leaks: is_guarded,
            own_secrets: secrets.map(|entry| secret_place(&plugin.name, &entry.name)).collect(),
        };
        let (sinks, call) = (self.sinks(), self.info.id.clone());
        let log = move |place: &Place| {
            sinks.of_reads.iter().try_for_each(|sink| sink.record(&call, place))
        };
        let ledger = grants.ledger.clone();
        let (checkpoint, receiver) =
            Checkpoint::new(&plugin.name, rules, reads.clone(), ledger.clone(), Box::new(log));
        CallGuard { checkpoint, receiver, ledger, state: None }
    }

    /// Folders are resolved again for each call, since a link on the way to one may have changed.
    fn mounts(
        &mut self,
        plugin: &Plugin,
        state: Option<&StateLock>,
        guard: &mut CallGuard,
    ) -> Result<Vec<Mount>, ToolError> {
        let (name, policy, snapshot) = (&plugin.name, &plugin.policy, self.toolbox.snapshot.load());
        let paths = snapshot.protected.resolve(&policy.dirs).map_err(|error| {
            let file = self.toolbox.folders.policy_label(name);
            self.host_error("open a folder for the tool", error.in_file(&file))
        })?;
        let mut mounts = Vec::new();
        for (grant, resolved) in policy.dirs.iter().zip(paths) {
            let place = Labelled::folder(name, grant, &resolved, &snapshot.sensitive_folders);
            let folder = GuardedFolder::new(guard.checkpoint.clone(), place, Some(grant.clone()));
            mounts.push(Mount::Granted { grant: grant.clone(), resolved, guard: Some(folder) });
        }
        if let (Some(state), Some(grant)) = (state, policy.state) {
            let place = Labelled::state(name, grant);
            guard.state = Some(GuardedFolder::new(guard.checkpoint.clone(), place, None));
            let (path, guard) = (state.path.clone(), guard.state.clone());
            mounts.push(Mount::State { path, size: grant.size, guard });
        }
        Ok(mounts)
    }
}
