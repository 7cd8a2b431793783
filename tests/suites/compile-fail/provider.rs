// SPDX-License-Identifier: GPL-2.0

//! A provider cannot misuse what the `rdma` crate lends it.
//!
//! Inside `verbs.rs`.

use kernel::{
    device::{
        Bound,
        Device, //
    },
    pci,
    prelude::*, //
};
use rdma::{
    completion::{
        Failure,
        Received,
        Slot, //
    },
    context::BarRange,
    cq::CqNotifier,
    device::{
        Options,
        Registration, //
    },
    mr::AccessFlags,
    qp::QpHandle,
    request::{
        ReceiveRequest,
        ReceiveRequests,
        SendRequest,
        SendRequests, //
    },
    soft::ReceiveQueue,
    user::UserData,
    work_queue::{
        Completer,
        ReceivePosting,
        Receives,
        SendPosting,
        Sends,
        SharedPosting,
        WorkQueue, //
    },
    BaseOps, //
};

fn keep(_: impl Sized + 'static) {}

fn pass_to_another_task(_: impl Send) {}

fn control_of_posting(
    (queue, requests): (&mut WorkQueue<Sends>, &mut SendRequests<'_, ()>),
    (mut receives, mut shared): (ReceivePosting<'_>, SharedPosting<'_>),
    soft: &mut ReceiveQueue,
) -> Result {
    let mut posting = queue.post(requests)?;
    let next = posting.next_request()?.ok_or(EINVAL)?;
    let buffers = soft.take().ok_or(EINVAL)?;
    keep(buffers.fill(&[], &next.request()));
    next.commit();
    keep(receives.next_request()?.ok_or(EINVAL)?.request().id());
    shared.next_request()?.ok_or(EINVAL)?.commit();
    soft.reset()
}

fn control_of_completions(
    (sends, receives): (&mut Completer<Sends>, &mut Completer<Receives>),
    (first, second, received): (Slot<'_, '_>, Slot<'_, '_>, Received),
    notifier: &mut CqNotifier,
) {
    keep(sends.succeed(0, first));
    keep(receives.succeed(0, second, received));
    notifier.completion();
}

fn control_of_devices<'a>(
    data: UserData<'_>,
    device: &'a pci::Device<Bound>,
) -> Result<BarRange<'a>> {
    pass_to_another_task(data.read::<u32>()?);
    drop(data.pin(device.as_ref(), 0, 1, AccessFlags::empty())?);
    BarRange::new(device, 0, 0..1)
}

#[cfg(wrong)]
fn a_request_ends_with_its_call(request: ReceiveRequest<'_>) {
    keep(request.sges(1)); // E0521
}

#[cfg(wrong)]
fn a_send_is_not_read_after_its_commit(mut posting: SendPosting<'_, ()>) -> Result<usize> {
    let next = posting.next_request()?.ok_or(EINVAL)?;
    let list = next.request().sges(1).ok_or(EINVAL)?;
    next.commit(); // E0505
    Ok(list.len())
}

#[cfg(wrong)]
fn an_address_is_not_read_after_the_commit(mut posting: SendPosting<'_, u8>) -> Result<u8> {
    let next = posting.next_request()?.ok_or(EINVAL)?;
    let ah = next.request().datagram().ok_or(EINVAL)?.ah;
    next.commit(); // E0505
    Ok(*ah)
}

#[cfg(wrong)]
fn a_receive_is_not_read_after_its_commit(mut posting: ReceivePosting<'_>) -> Result<u64> {
    let next = posting.next_request()?.ok_or(EINVAL)?;
    let request = next.request();
    next.commit(); // E0505
    Ok(request.id())
}

#[cfg(wrong)]
fn a_shared_receive_is_not_read_after_its_commit(mut posting: SharedPosting<'_>) -> Result<u64> {
    let next = posting.next_request()?.ok_or(EINVAL)?;
    let request = next.request();
    next.commit(); // E0505
    Ok(request.id())
}

#[cfg(wrong)]
fn a_request_has_one_taker(mut posting: ReceivePosting<'_>) -> Result {
    let first = posting.next_request()?.ok_or(EINVAL)?;
    posting.next_request()?.ok_or(EINVAL)?.commit(); // E0499
    first.commit();
    Ok(())
}

#[cfg(wrong)]
fn a_receive_is_not_posted_as_a_send(queue: &mut WorkQueue<Sends>, list: &mut ReceiveRequests<'_>) {
    queue.post(list); // E0308
}

#[cfg(wrong)]
fn a_receive_is_not_answered_as_a_send(completer: &mut Completer<Receives>, slot: Slot<'_, '_>) {
    Completer::<Sends>::succeed(completer, 0, slot); // E0308
}

#[cfg(wrong)]
fn only_a_work_queue_writes_a_completion(slot: Slot<'_, '_>, qp: &QpHandle) {
    slot.write_failure(qp, 0, Failure::Flushed, 0); // E0624
}

#[cfg(wrong)]
fn a_slot_takes_one_completion(completer: &mut Completer<Sends>, slot: Slot<'_, '_>) {
    completer.succeed(0, slot);
    completer.succeed(1, slot); // E0382
}

#[cfg(wrong)]
fn a_buffer_is_not_filled_after_its_completion(
    queue: &mut ReceiveQueue,
    (slot, send): (Slot<'_, '_>, &SendRequest<'_, ()>),
) {
    let Some(buffers) = queue.take() else { return };
    queue.fail(buffers.index(), slot, Failure::Flushed); // E0499
    buffers.fill(&[], send);
}

#[cfg(wrong)]
fn user_data_stays_with_its_task(data: UserData<'_>) {
    pass_to_another_task(data); // E0277
}

#[cfg(wrong)]
fn a_completion_handler_has_one_caller(notifier: &CqNotifier) {
    notifier.completion(); // E0596
}

#[cfg(wrong)]
fn only_a_bound_device_is_mapped(device: &pci::Device) -> Result<BarRange<'_>> {
    BarRange::new(device, 0, 0..1) // E0308
}

#[cfg(wrong)]
fn pinned_memory_goes_before_its_parent(data: UserData<'_>, binding: impl AsRef<Device<Bound>>) {
    let _memory = data.pin(binding.as_ref(), 0, 1, AccessFlags::empty());
    drop(binding); // E0505
}

#[cfg(wrong)]
fn dma_needs_a_promise<P: BaseOps>(parent: &Device<Bound>, provider: P, options: Options<'_, P>) {
    Registration::new(parent, provider, options); // E0133
}

#[cfg(wrong)]
fn a_registration_goes_before_its_parent<P: BaseOps>(
    binding: impl AsRef<Device<Bound>>,
    (provider, options): (P, Options<'_, P>),
) {
    // SAFETY: This is never compiled.
    #[allow(unsafe_code)]
    let _device = unsafe { Registration::new(binding.as_ref(), provider, options) };
    drop(binding); // E0505
}

type General<T> = (T, for<'a> fn(&'a u8));
type Special<T> = (T, fn(&'static u8));

#[cfg(wrong)]
fn a_provider_keeps_its_type<T>(it: Registration<'_, Special<T>>) -> Registration<'_, General<T>>
where
    General<T>: BaseOps,
    Special<T>: BaseOps,
{
    it // E0308
}
