// SPDX-License-Identifier: GPL-2.0

//! What passes through the queues: doorbells, doorbell records, WQE segments, CQEs and EQEs.

layout! {
    /// Tavor's send doorbell.
    tavor_send_doorbell[8] {
        NOPCODE: bits(0, 0, 5),
        F: flag(0, 5),
        NDA: address32(0, 6),
        NDS: bits(4, 0, 6),
        QPN: bits(4, 8, 24),
    }
}

layout! {
    /// A mem-free card's send doorbell.
    memfree_send_doorbell[8] {
        NOPCODE: bits(0, 0, 5),
        F: flag(0, 5),
        WQE_COUNTER: bits(0, 8, 16),
        WQE_CNT: bits(0, 24, 8),
        NDS: bits(4, 0, 6),
        QPN: bits(4, 8, 24),
    }
}

layout! {
    /// Tavor's receive doorbell. `NDS` is zero for an SRQ, and zero `CREDITS` mean 256.
    receive_doorbell[8] {
        NDS: bits(0, 0, 6),
        NDA: address32(0, 6),
        CREDITS: bits(4, 0, 8),
        QPN: bits(4, 8, 24),
    }
}

layout! {
    /// The CQ doorbell. Tavor has no sequence number.
    cq_doorbell[8] {
        CQN: bits(0, 0, 24),
        CMD: bits(0, 24, 4),
        CMD_SN: bits(0, 28, 2),
        CQ_PARAM: word(4),
    }
}

layout! {
    /// Tavor's EQ doorbell.
    eq_doorbell[8] {
        EQN: bits(0, 0, 6),
        EQ_CMD: bits(0, 24, 8),
        EQ_PARAM: word(4),
    }
}

layout! {
    /// A doorbell record. Only a CQ's arm record has a command.
    record[8] {
        COUNTER: word(0),
        CMD: bits(4, 0, 3),
        CMD_SN: bits(4, 3, 2),
        RES: bits(4, 5, 3),
        NUMBER: bits(4, 8, 24),
    }
}

layout! {
    /// The first words of a WQE, which describe the next one.
    link[8] {
        NOPCODE: bits(0, 0, 5),
        NDA: address32(0, 6),
        NDS: bits(4, 0, 6),
        F: flag(4, 6),
        DBD: flag(4, 7),
    }
}

layout! {
    /// The control segment of a send WQE.
    control[8] {
        ALWAYS1: flag(0, 0),
        S: flag(0, 1),
        E: flag(0, 2),
        C: flag(0, 3),
        IP: flag(0, 4),
        TCP_UDP: flag(0, 5),
        SO: flag(0, 7),
        IMMEDIATE: word(4),
    }
}

layout! {
    /// The control segment of a WQE whose packet headers are built by software.
    mlx_control[8] {
        E: flag(0, 2),
        C: flag(0, 3),
        ICRC: bits(0, 4, 2),
        SL: bits(0, 8, 4),
        MAX_STATRATE: bits(0, 12, 4),
        SLR: flag(0, 16),
        V15: flag(0, 17),
        VCRC: bits(4, 0, 16),
        RLID: bits(4, 16, 16),
    }
}

layout! {
    /// A datagram's address vector. It shares the place of each common field with a `path`.
    address_vector[0x20] {
        PD: bits(0x00, 0, 24),
        PORT_NUMBER: bits(0x00, 24, 2),
        RLID: bits(0x04, 0, 16),
        MY_LID_PATH_BITS: bits(0x04, 16, 7),
        G: flag(0x04, 23),
        HOP_LIMIT: bits(0x08, 0, 8),
        MAX_STAT_RATE: bits(0x08, 8, 3),
        MSG: bits(0x08, 12, 2),
        MGID_INDEX: bits(0x08, 16, 6),
        FLOW_LABEL: bits(0x0c, 0, 20),
        TCLASS: bits(0x0c, 20, 8),
        SL: bits(0x0c, 28, 4),
        RGID_H: quad(0x10),
        RGID_L: quad(0x18),
    }
}

layout! {
    /// A mem-free card's datagram segment, which holds the address vector.
    memfree_datagram[0x30] {
        DESTINATION_QP: bits(0x20, 0, 24),
        Q_KEY: word(0x24),
    } with {
        AV: address_vector(0),
    }
}

layout! {
    /// Tavor's datagram segment, which points to the address vector. Known from the C driver.
    tavor_datagram[0x30] {
        L_KEY: word(0x04),
        AV_ADDRESS: quad(0x08),
        DESTINATION_QP: bits(0x20, 0, 24),
        Q_KEY: word(0x24),
    }
}

layout! {
    /// The remote address segment.
    remote_address[0x10] {
        REMOTE_VIRT_ADDR: quad(0),
        RKEY: word(8),
    }
}

layout! {
    /// The atomic segment.
    atomic[0x10] {
        SWAP_ADD: quad(0),
        COMPARE: quad(8),
    }
}

layout! {
    /// A data segment. With `INLINE`, the data follows the first word.
    data[0x10] {
        BYTE_COUNT: bits(0, 0, 31),
        INLINE: flag(0, 31),
        L_KEY: word(4),
        LOCAL_ADDRESS: quad(8),
    }
}

layout! {
    /// A completion. One with an error has `SYNDROME` and `DB_CNT` in place of `IMMEDIATE`.
    cqe[0x20] {
        MY_QPN: bits(0x00, 0, 24),
        CHECKSUM_15_8: bits(0x04, 24, 8),
        RQPN: bits(0x08, 0, 24),
        CHECKSUM_7_0: bits(0x08, 24, 8),
        RLID: bits(0x0c, 0, 16),
        ML_PATH: bits(0x0c, 16, 7),
        G: flag(0x0c, 23),
        IPOK: flag(0x0c, 24),
        SL: bits(0x0c, 28, 4),
        IMMEDIATE: word(0x10),
        PKEY_INDX: bits(0x10, 16, 16),
        DB_CNT: bits(0x10, 0, 16),
        SYNDROME: bits(0x10, 24, 8),
        BYTE_CNT: word(0x14),
        WQE_SIZE: bits(0x18, 0, 6),
        WQE_ADR: address32(0x18, 6),
        OWNER: flag(0x1c, 7),
        S: flag(0x1c, 23),
        OPCODE: bits(0x1c, 24, 8),
    }
}

layout! {
    /// An event. Which of the fields between the type and the owner apply depends on the type.
    eqe[0x20] {
        EVENT_SUB_TYPE: bits(0x00, 0, 8),
        EVENT_TYPE: bits(0x00, 16, 8),
        NUMBER: bits(0x04, 0, 24),
        TOKEN: bits(0x04, 0, 16),
        SYNDROME: bits(0x0c, 0, 8),
        STATUS: bits(0x0c, 0, 8),
        PORT: bits(0x0c, 28, 2),
        E_Q: flag(0x0c, 28),
        OUT_PARAM: quad(0x10),
        OWNER: flag(0x1c, 7),
    }
}

layout! {
    /// The one field of a packet's local route header that the card compares with its WQE.
    lrh[8] {
        DLID: bits(0, 0, 16),
        PACKET_LENGTH: bits(4, 16, 11),
    }
}
