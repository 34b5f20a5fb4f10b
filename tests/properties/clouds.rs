//! The adapters and the ledger's bucket, in memory. Any call can be slow, and any write go wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use subnetctl_core::evidence::{Evidence, EvidenceReader, Inquiry};
use subnetctl_core::{
    Account, CloudResult, Creator, Creators, Directory, ErrorKind, IpamPool, Listing, NewSubnet,
    Reader, Routes, Site, Subnet, TagWrite, Tags, WriteAccess, Writer, Writers, Zone,
};

use super::estate::{AWS, Estate, Outage, Remote, Sub};
use super::listing::region_of;
use crate::ledger::{Backend, Content, Swap};
use crate::support::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    LostRequest,
    LostReply,
    /// Just after this write, the process dies.
    Killed,
    /// Someone builds on the range of a new subnet just before it is created.
    Rival,
}

/// A fault, and how many writes go well before it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Accident(pub Fault, pub u8);

/// A write that took effect, with the run that made it and the estate just before.
pub struct Written {
    pub run: usize,
    pub estate: Estate,
    pub effect: Effect,
}

pub enum Effect {
    Ledger(Vec<u8>),
    /// The run has replaced its scope's publication.
    Published,
    Created(Sub),
    Tagged(TagWrite),
}

#[derive(Default)]
pub struct Shared {
    pub estate: Estate,
    pub ledger: Option<Vec<u8>>,
    /// The objects beside the ledger, by name.
    pub annex: BTreeMap<String, Vec<u8>>,
    pub accident: Option<Accident>,
    pub is_dead: bool,
    /// While runs race, it decides how long each call takes.
    pub delays: Option<Rng>,
    pub log: Vec<Written>,
}

/// One run's connection to what all share.
#[derive(Clone)]
pub struct Clouds {
    shared: Arc<Mutex<Shared>>,
    run: usize,
}

impl Shared {
    fn next_fault(&mut self) -> Option<Fault> {
        if self.is_dead {
            return Some(Fault::LostRequest);
        }
        let Accident(fault, writes_before) = self.accident.as_mut()?;
        if *writes_before > 0 {
            *writes_before -= 1;
            return None;
        }
        self.is_dead = *fault == Fault::Killed;
        self.accident.take().map(|Accident(fault, _)| fault)
    }
}

impl Clouds {
    pub fn new() -> Self {
        let shared = Shared { estate: Estate::new(), ..Shared::default() };
        Self { shared: Arc::new(Mutex::new(shared)), run: 0 }
    }

    pub fn for_run(&self, run: usize) -> Self {
        Self { shared: Arc::clone(&self.shared), run }
    }

    pub fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap()
    }

    async fn call<T>(&self, answer: impl FnOnce(&mut Shared) -> T) -> T {
        let delay = self.shared().delays.as_mut().map_or(0, |rng| 1 << rng.u8(..5));
        for _ in 0..delay {
            tokio::task::yield_now().await;
        }
        answer(&mut self.shared())
    }

    /// `write` is told whether it has a rival.
    async fn write<T>(
        &self,
        write: impl FnOnce(&mut Shared, bool) -> CloudResult<(T, Option<Effect>)>,
    ) -> CloudResult<T> {
        let lost = || ErrorKind::Interrupted.error("no reply");
        self.call(|shared| {
            let (fault, estate) = (shared.next_fault(), shared.estate.clone());
            if fault == Some(Fault::LostRequest) {
                return Err(lost());
            }
            let (reply, effect) = write(shared, fault == Some(Fault::Rival))?;
            shared.log.extend(effect.map(|effect| Written { run: self.run, estate, effect }));
            if let Some(Fault::LostReply | Fault::Killed) = fault { Err(lost()) } else { Ok(reply) }
        })
        .await
    }
}

#[async_trait]
impl Reader for Clouds {
    async fn members(&self, _: &Directory) -> CloudResult<Vec<Account>> {
        Ok(Vec::new())
    }

    async fn sites(&self, account: &Arc<Account>) -> CloudResult<Vec<Site>> {
        Ok(vec![Site::holding(account, region_of(&account.id))])
    }

    async fn read(&self, site: &Site) -> CloudResult<Listing> {
        self.call(|it| it.estate.list(&site.account.id, None)).await
    }

    async fn read_network(&self, site: &Site, id: &str) -> CloudResult<Listing> {
        self.call(|it| it.estate.list(&site.account.id, Some(id))).await
    }

    async fn routes(&self, site: &Site, _: &BTreeSet<String>) -> CloudResult<Routes> {
        self.call(|it| it.estate.routes(&site.account.id)).await
    }

    async fn ipam_pools(&self, _: &Site, _: Option<&str>) -> CloudResult<Vec<IpamPool>> {
        self.call(|Shared { estate, .. }| {
            let ranges = estate.remote(Remote::IpamPool).map(Into::into).collect();
            match estate.has(Outage::IpamDown) || estate.is_down(AWS) {
                true => Err(ErrorKind::Denied.error("the IPAM is down")),
                false => Ok(vec![IpamPool { name: "top".into(), ranges }]),
            }
        })
        .await
    }

    async fn has_subnet(&self, _: &Site, id: &str) -> CloudResult<bool> {
        self.call(|it| Ok(it.estate.subnets.iter().any(|subnet| subnet.id == id))).await
    }

    async fn zones(&self, _: &Site) -> CloudResult<Vec<Zone>> {
        Ok(['a', 'b', 'c']
            .map(|it| Zone::new(format!("eu-central-1{it}"), format!("az-{it}")))
            .into())
    }

    async fn principal(&self, _: &Site) -> CloudResult<String> {
        Ok("reader".into())
    }
}

#[async_trait]
impl Creators for Clouds {
    async fn creators(&self, _: &Site) -> CloudResult<BTreeMap<String, Creator>> {
        Ok(BTreeMap::new())
    }
}

#[async_trait]
impl EvidenceReader for Clouds {
    async fn evidence(&self, _: &Site, inquiry: &Inquiry<'_>) -> Evidence {
        Evidence::from_inventory(inquiry)
    }
}

#[async_trait]
impl Writers for Clouds {
    async fn writer(&self, _: WriteAccess) -> CloudResult<Arc<dyn Writer>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Writer for Clouds {
    fn principal(&self) -> &str {
        "writer"
    }

    async fn create_subnet(&self, new: &NewSubnet) -> CloudResult<Subnet> {
        let subnet = Sub {
            network: new.network_id.clone(),
            name: new.name.clone(),
            zone_id: new.zone.as_ref().map(|zone| zone.id.clone()),
            ranges: new.ranges().map(Into::into).collect(),
            tags: new.tags.clone(),
            ..Sub::default()
        };
        self.write(|Shared { estate, .. }, has_rival| {
            if has_rival {
                let name = format!("rival-{}", estate.serial);
                estate.build(Sub { name, tags: Tags::new(), by_hand: true, ..subnet.clone() }).ok();
            }
            let built = estate.build(subnet)?;
            Ok((estate.show_subnet(&built), Some(Effect::Created(built))))
        })
        .await
    }

    async fn set_tags(&self, write: &TagWrite) -> CloudResult<()> {
        self.write(|Shared { estate, .. }, _| {
            let subnet = estate.subnets.iter_mut().find(|subnet| subnet.id == write.resource_id);
            let subnet = subnet.ok_or_else(|| ErrorKind::NotFound.error("no such subnet"))?;
            let replaces = |(key, value)| subnet.tags.get(key).is_some_and(|held| held != value);
            if write.region != region_of(AWS) && write.tags.iter().any(replaces) {
                return Err(ErrorKind::Conflict.error("a value is never replaced"));
            }
            subnet.tags.extend(write.tags.clone());
            Ok(((), Some(Effect::Tagged(write.clone()))))
        })
        .await
    }
}

#[async_trait]
impl Backend for Clouds {
    fn beside(&self, name: &str) -> Arc<dyn Backend> {
        Arc::new(Beside(self.clone(), name.into()))
    }

    async fn read(&self) -> Result<Option<Content>> {
        self.call(|it| Ok(it.ledger.clone().map(Content::from))).await
    }

    async fn swap(&self, expected: Option<&Content>, bytes: Vec<u8>) -> Result<Swap> {
        let swapped = self.write(|shared, _| {
            if shared.ledger.as_ref() != expected.map(|content| &content.bytes) {
                return Ok((Swap::LostRace, None));
            }
            shared.ledger = Some(bytes.clone());
            Ok((Swap::Done, Some(Effect::Ledger(bytes))))
        });
        Ok(swapped.await.unwrap_or_else(|error| Swap::Unknown(Error::new(error))))
    }

    async fn pause(&self, _: Duration) {}
}

/// An object beside the ledger.
struct Beside(Clouds, String);

#[async_trait]
impl Backend for Beside {
    fn beside(&self, name: &str) -> Arc<dyn Backend> {
        self.0.beside(name)
    }

    async fn read(&self) -> Result<Option<Content>> {
        self.0.call(|it| Ok(it.annex.get(&self.1).cloned().map(Content::from))).await
    }

    async fn swap(&self, expected: Option<&Content>, bytes: Vec<u8>) -> Result<Swap> {
        let swapped = self.0.write(|shared, _| {
            if shared.annex.get(&self.1) != expected.map(|content| &content.bytes) {
                return Ok((Swap::LostRace, None));
            }
            shared.annex.insert(self.1.clone(), bytes);
            Ok((Swap::Done, self.1.starts_with("scopes/").then_some(Effect::Published)))
        });
        Ok(swapped.await.unwrap_or_else(|error| Swap::Unknown(Error::new(error))))
    }

    async fn pause(&self, _: Duration) {}
}
